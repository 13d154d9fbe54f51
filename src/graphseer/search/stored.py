"""A ranker's folder: a trained network, or the name of an untrained ranker that did better."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphseer.formats.folders import FolderFormat
from graphseer.graphs import Graphs
from graphseer.search.ranker import RANKERS, Ranker, Scorer, get_ranker

RANKER_FOLDER = FolderFormat("ranker", 2)

# Settings that version 2 added, with the values that version 1 had built in.
_BEFORE_VERSION_2: dict[str, dict[str, Any]] = {
    "gmn": {"score": "distance", "batch_norm": False},
    "isonet": {"batch_norm": False},
}


def stored_settings(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """A trained network's settings, in any format version."""
    implied = _BEFORE_VERSION_2.get(manifest["arch"], {}) if manifest["format_version"] < 2 else {}
    return {**implied, **manifest["settings"]}


@dataclass(frozen=True)
class UntrainedRanker(Ranker):
    """A ranker from `RANKERS` that no trained one beat. It is saved and used like those."""

    arch: str
    valid_map: float | None = None

    def bind(self, corpus: Graphs) -> Scorer:
        return get_ranker(self.arch).bind(corpus)

    def save(self, path: Path | str) -> None:
        with RANKER_FOLDER.writing(Path(path), {"untrained": self.arch}):
            pass  # the manifest says all


def load_ranker(path: Path | str) -> Ranker:
    """Open what `graphseer train-ranker` wrote. The guided match needs no torch."""
    with RANKER_FOLDER.reading(Path(path)) as manifest:
        if "untrained" in manifest:
            if manifest["untrained"] not in RANKERS:
                raise ValueError(f"no ranker is named {manifest['untrained']!r}")
            return get_ranker(manifest["untrained"])
    from graphseer.search.trained import TrainedRanker

    return TrainedRanker.load(path)
