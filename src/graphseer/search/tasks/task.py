"""A task, and its folder of ordinary files."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from graphseer.errors import InputError
from graphseer.formats.conllu import write_conllu
from graphseer.formats.folders import FolderFormat
from graphseer.formats.jsonl import write_jsonl
from graphseer.formats.trec import write_qrels
from graphseer.graphs import Graphs, Strings
from graphseer.search.judged import Judged
from graphseer.text import trees

TASK_FOLDER = FolderFormat("task", 1)
TEST_SHARE = 1 / 3

Grades = dict[str, dict[str, int]]


@dataclass(frozen=True, eq=False)
class Task:
    """The trainer takes its validation queries from those that are not `held_out`."""

    corpus: Graphs
    queries: Graphs
    qrels: Grades
    held_out: np.ndarray  # bool [queries]: the test queries

    def __post_init__(self) -> None:
        if self.held_out.all() or not self.held_out.any():
            raise InputError("The data give too few queries to both train and test on.")

    def part(self, name: str) -> tuple[Graphs, Grades]:
        """The queries and qrels of "train" or "test"."""
        queries = self.queries[{"train": ~self.held_out, "test": self.held_out}[name]]
        return queries, {query: self.qrels[query] for query in queries.ids}

    def judged(self, name: str) -> Judged:
        return Judged.of(self.corpus, *self.part(name))

    def sampled(self, candidates: int | None, seed: int = 0) -> "Task":
        """Judge each query on at most that many graphs, keeping its share of relevant ones."""
        if candidates is None:
            return self
        rng, everything, qrels = np.random.default_rng(seed), list(self.corpus.ids), {}
        for query, grades in self.qrels.items():
            ids = everything if all(grades.values()) else list(grades)
            relevant = np.array([grades.get(name, 0) > 0 for name in ids])
            kept = int(np.clip(round(candidates * relevant.mean()), 1, candidates - 1))
            good, bad = (rng.permutation(np.flatnonzero(mask)) for mask in (relevant, ~relevant))
            rows = np.append(good[:kept], bad[: candidates - kept])
            rows = np.sort(rows) if candidates < len(ids) else np.arange(len(ids))
            qrels[query] = {ids[row]: int(relevant[row]) for row in rows}
        return replace(self, qrels=qrels)

    def write(self, path: Path | str) -> None:
        """Sentences go to CoNLL-U, without word vectors; other graphs to JSON lines."""
        is_text = self.corpus.schema.kind == trees.KIND
        write, extension = (write_conllu, "conllu") if is_text else (write_jsonl, "jsonl")
        with TASK_FOLDER.writing(Path(path), {}) as folder:
            write(self.corpus, folder / f"corpus.{extension}")
            for name in ("train", "test"):
                queries, qrels = self.part(name)
                write(queries, folder / f"{name}.{extension}")
                write_qrels(folder / f"{name}.qrels", qrels)


def last_share(count: int) -> np.ndarray:
    return np.arange(count) >= count - max(1, round(TEST_SHARE * count))


def numbered(graphs: Graphs, prefix: str) -> Graphs:
    return replace(graphs, ids=Strings.of(f"{prefix}{n}" for n in range(len(graphs))))


def relevant_of(ids: list[str], mask: np.ndarray) -> dict[str, int]:
    return {ids[row]: 1 for row in np.flatnonzero(mask)}
