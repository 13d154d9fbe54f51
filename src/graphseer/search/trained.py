"""A trained network as a ranker, and its folder. A stored guided match searches without torch."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache, partial
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors.numpy import load_file, save

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.search.encoding import Encoding
from graphseer.search.gxnet.matcher import Matcher, word_columns
from graphseer.search.ranker import Ranker, Scorer, load_class
from graphseer.search.stored import RANKER_FOLDER, stored_settings

if TYPE_CHECKING:
    from graphseer.search.network import RankingNetwork

WEIGHTS = "weights.safetensors"
GUIDED = "gxnet"


@dataclass(eq=False, repr=False)
class TrainedRanker(Ranker):
    """What `train_ranker` returns. The folder holds weights and the commonest label names only."""

    arch: str
    settings: dict[str, Any]
    encoding: Encoding
    valid_map: float | None = None
    _stored: dict[str, np.ndarray] = field(default_factory=dict)  # until `network` takes them

    @classmethod
    def build(cls, arch: str, encoding: Encoding, **settings: Any) -> "TrainedRanker":
        """With initial weights. Defaults are recorded, so that later releases may change theirs."""
        from graphseer.search.network import ARCHITECTURES

        if arch not in ARCHITECTURES:
            raise InputError(
                f"The architecture {arch!r} is not one of: {', '.join(ARCHITECTURES)}."
            )
        network_class = load_class(ARCHITECTURES[arch])
        defaults = _defaults(network_class)
        settings = {k: v.item() if isinstance(v, np.generic) else v for k, v in settings.items()}
        if unknown := sorted(set(settings) - set(defaults)):
            raise InputError(f"The architecture {arch!r} has no setting {unknown[0]!r}.")
        for name, value in settings.items():
            if isinstance(defaults[name], bool) and not isinstance(value, bool):
                raise InputError(f"The setting {name} must be true or false, not {value!r}.")
        ranker = cls(arch, defaults | settings, encoding)
        ranker.network = network_class(encoding, **settings).eval()
        return ranker

    @classmethod
    def load(cls, path: Path | str, device: str = "cpu") -> "TrainedRanker":
        with RANKER_FOLDER.reading(Path(path)) as manifest:
            ranker = cls(
                manifest["arch"],
                stored_settings(manifest),
                Encoding.from_json(manifest["encoding"]),
                manifest["valid_map"],
                load_file(Path(path) / WEIGHTS),
            )
            if ranker.arch == GUIDED and device == "cpu":
                ranker._try_out()
            else:
                ranker.network.move_to(device)
        return ranker

    @cached_property
    def network(self) -> "RankingNetwork":
        import torch

        with torch.random.fork_rng(devices=[]):
            network = self.build(self.arch, self.encoding, **self.settings).network
        network.load_state_dict({name: torch.from_numpy(w) for name, w in self._stored.items()})
        self._stored = {}
        return network

    def save(self, path: Path | str) -> None:
        manifest = {
            "arch": self.arch,
            "settings": self.settings,
            "valid_map": self.valid_map,
            "encoding": asdict(self.encoding),
        }
        with RANKER_FOLDER.writing(Path(path), manifest) as folder:
            (folder / WEIGHTS).write_bytes(save(self._stored or self.network.arrays()))

    def bind(self, corpus: Graphs) -> Scorer:
        return self._binder()(corpus)

    def part_binder(self) -> Callable[[Graphs], Scorer] | None:
        # Words are weighed by their rarity in the whole corpus.
        weighs_words = self.arch == GUIDED and word_columns(self.encoding)
        return None if weighs_words else self._binder()

    @property
    def is_shortlisted(self) -> bool:  # type: ignore[override]
        """The bag of subtrees is quick, and its scores rest on features too rare to guess from."""
        return self.arch != "subtrees"

    def check(self, graphs: Graphs, source: str) -> None:
        self.encoding.check(graphs, source)

    def _try_out(self) -> None:
        """Weights that don't fit each other or the encoding fail here, rather than in a search."""
        lone = Matcher.prepare(self.encoding.lone_node())
        try:
            matcher = self._searcher()
            matcher.costs(lone, lone, matcher.rarities(lone, lone))
        except AttributeError as error:
            raise KeyError(error.name) from None

    def _binder(self) -> Callable[[Graphs], Scorer]:
        searcher = self._searcher()

        @lru_cache(8)  # each round of a shortlist has a scorer of its own
        def asked(query: Graphs) -> Any:
            return searcher.prepare(self.encoding.apply(query, "the query"))

        return partial(_NetworkScorer, searcher, asked=asked)

    def _searcher(self) -> Any:
        if self._stored:
            return Matcher.of(self.encoding, self._stored, self.settings["beam_width"])
        return self.network.for_search()

    def __repr__(self) -> str:
        return f"TrainedRanker({self.arch!r}, valid_map={self.valid_map})"


def _defaults(network_class: type) -> dict[str, Any]:
    """A class that takes `**others` passes them on to its base."""
    _, *parameters = signature(network_class).parameters.values()
    own = {p.name: p.default for p in parameters if p.kind != p.VAR_KEYWORD}
    return own if len(own) == len(parameters) else _defaults(network_class.__mro__[1]) | own


class _NetworkScorer(Scorer):
    """`searcher` is what `RankingNetwork.for_search` gives, and `asked` prepares a query."""

    def __init__(self, searcher: Any, corpus: Graphs, asked: Callable[[Graphs], Any]) -> None:
        self.searcher, self.asked = searcher, asked
        self.corpus = searcher.prepare(searcher.encoding.apply(corpus))

    def scores(self, query: Graphs, rows: np.ndarray) -> np.ndarray:
        return self.searcher.scores(self.asked(query), 0, self.corpus, rows)

    def matches(self, query: Graphs, rows: np.ndarray) -> np.ndarray | None:
        return self.searcher.matches(self.asked(query), self.corpus, rows)
