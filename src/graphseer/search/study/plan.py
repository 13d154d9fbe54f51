"""Which rankers meet which tasks, and at what size."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphseer.formats.read import read
from graphseer.search.judged import Judged
from graphseer.search.tasks.clevr import generated_task
from graphseer.search.tasks.squad import squad_task
from graphseer.search.tasks.tu import same_class_task, subgraph_task

TU_SETS = ("COX2", "PTC_FM", "PTC_FR", "PTC_MM", "PTC_MR", "MUTAG", "Mutagenicity")
NOISE = {f"CLEVR-{level:g}": level for level in (0.0, 0.2, 0.4)}
TASKS = ("SQuAD", *NOISE, *TU_SETS)
SUBGRAPH_TASKS = tuple(f"{name}-subgraph" for name in TU_SETS)  # run only when named

RANDOM, AUTO = "random", "auto"
UNTRAINED: dict[str, tuple[str, dict[str, Any]]] = {
    "shortest-path": ("shortest-path", {}),
    "shortest-path-raw": ("shortest-path", {"normalize": False}),
    **{
        name: (name, {})
        for name in ("wl", "random-walk", "graphlet", "pyramid", "rrwm", "contains")
    },
}
TRAINED: dict[str, tuple[str, dict[str, Any]]] = {
    "gmn-embed": ("gmn", {"variant": "embed"}),
    "gmn-match": ("gmn", {"variant": "match"}),
    "isonet": ("isonet", {}),
    "subtrees": ("subtrees", {}),
    **{
        f"{walks}-{aggregate}": ("gxnet", {"walks": walks, "aggregate": aggregate})
        for walks in ("uniform", "biased")
        for aggregate in ("max", "average")
    },
    **{
        f"trainable-{schedule}-{aggregate}": (
            "gxnet",
            {"walks": "trainable", "aggregate": aggregate, "schedule": schedule},
        )
        for schedule in ("joint", "alternating", "phi-first")
        for aggregate in ("max", "average")
    },
    "sprw": ("sprw", {}),
    "guided": ("gxnet", {}),
}
RANKERS = (RANDOM, *UNTRAINED, *TRAINED, AUTO)


@dataclass(frozen=True)
class Sizes:
    """Results of different sizes are never mixed in one folder."""

    queries: int = 300  # of a TU task; CLEVR has half as many, SQuAD five times as many
    candidates: int = 100  # of a TU test query; SQuAD has 30% as many
    validation_pairs: int = 2_000
    vectors: bool = True  # word vectors for SQuAD
    seed: int = 0


QUICK = Sizes(queries=30, candidates=20, validation_pairs=100, vectors=False)
QUICK_CAP = 0.5  # seconds for each training run


def source_of(task: str, data: Path | None) -> Path | None:
    """The file or folder in `data` that a task is made from, if it is there."""
    if data is None:
        return None
    if task == "SQuAD":
        if any(data.glob("squad/questions.conllu*")):
            return data / "squad"
        return min(data.glob("squad/*.json*"), default=None)
    name = task.removesuffix("-subgraph")
    options = (folder / file for folder in (data / "tu", data) for file in (f"{name}.zip", name))
    return next((path for path in options if path.exists()), None)


def build(task: str, source: Path | None, sizes: Sizes) -> tuple[Judged, Judged]:
    """Training and test queries. Training sees every judgement; tests, a sample of candidates."""
    if source is None:
        made = generated_task(NOISE[task], sizes.queries // 2, seed=sizes.seed)
        return made.judged("train"), made.judged("test")
    candidates = sizes.candidates
    if task == "SQuAD":
        made = squad_task(source, 5 * sizes.queries, 6, sizes.vectors, sizes.seed)
        candidates = candidates * 3 // 10
    elif task in SUBGRAPH_TASKS:
        made = subgraph_task(read(source), sizes.queries, labels=False, seed=sizes.seed)
    else:
        made = same_class_task(read(source), sizes.queries, seed=sizes.seed)
    return made.judged("train"), made.sampled(candidates, sizes.seed).judged("test")
