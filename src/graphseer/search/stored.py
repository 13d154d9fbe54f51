"""A ranker's folder: a trained network, or the name of an untrained ranker that did better."""

from pathlib import Path

from graphseer.formats.folders import FolderFormat
from graphseer.search.ranker import RANKERS, Ranker, get_ranker

RANKER_FOLDER = FolderFormat("ranker", 1)


def save_ranker(ranker: Ranker | str, path: Path | str) -> None:
    """Store a `TrainedRanker`, or a name from `RANKERS`."""
    if isinstance(ranker, str):
        with RANKER_FOLDER.writing(Path(path), {"untrained": ranker}):
            get_ranker(ranker)
    else:
        ranker.save(path)  # type: ignore[attr-defined]


def load_ranker(path: Path | str) -> Ranker:
    """Open what `graphseer train-ranker` wrote. Only a trained network imports torch."""
    with RANKER_FOLDER.reading(Path(path)) as manifest:
        if "untrained" in manifest:
            if manifest["untrained"] not in RANKERS:
                raise ValueError(f"no ranker is named {manifest['untrained']!r}")
            return get_ranker(manifest["untrained"])
    from graphseer.search.trained import TrainedRanker

    return TrainedRanker.load(path)
