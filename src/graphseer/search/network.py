"""What a trainable architecture provides, so that it can be trained, saved and loaded."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.search.encoding import Encoding
from graphseer.training.devices import choose_device
from graphseer.training.optimizers import Recipe

# Each `--arch` name and its class, under graphseer.search. Stored rankers record these names.
ARCHITECTURES = {
    "gxnet": "gxnet.guided:GuidedMatch",
    "gxnet-walks": "gxnet.sampled:SampledGxNet",
    "sprw": "gxnet.sprw:ShortestPathWalks",
    "gmn": "neural.gmn:GMN",
    "isonet": "neural.isonet:IsoNet",
    "subtrees": "neural.subtrees:SubtreeBag",
}


class RankingNetwork(nn.Module):
    """Built as `Class(encoding, **settings)`, where every setting is a JSON value with a default.

    A stored ranker is its settings (defaults included), its encoding and its `state_dict`.
    All graphs that the methods get have been through `Encoding.apply`.
    """

    recipe = Recipe(steps=1000, validations=20, patience=6)
    until_flat = False  # repeat the schedule for as long as validation improves
    queries_per_step = 4
    candidates_per_query = 32  # up to half of them relevant
    shares_candidates = False  # each query of a step also meets the others' candidates
    hard_negatives = False  # once the loss is low, search a large corpus for harder irrelevant ones
    pairs_per_call = 4096  # when scoring without gradients
    validation_pairs = 40_000  # at most, in each validation
    margin = 0.1
    runs_on_gpu = False

    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        self.encoding = encoding

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def move_to(self, device: str) -> None:
        """The device "auto" is a GPU if there is one and the network can use it."""
        if self.runs_on_gpu and device != "cpu":
            self.to(choose_device(device))
        elif device not in ("auto", "cpu"):
            raise InputError(
                "This ranker runs only on a CPU. A GPU suits gmn, isonet and subtrees."
            )

    def adapt(self, corpus: Graphs) -> None:
        """Before training only: set buffers, such as feature scales, from the training corpus."""

    def prepare(self, graphs: Graphs) -> Any:
        """Whatever `forward` wants of a collection. It must not depend on trained weights."""
        return graphs

    def forward(self, queries: Any, corpus: Any, pairs: np.ndarray) -> Tensor:
        """Scores [P] of `pairs`, int64 [P, 2]: a row of the prepared queries, and of the corpus.

        The pairs of one query are next to each other.
        """
        raise NotImplementedError

    def matches(self, query: Any, corpus: Any, rows: np.ndarray) -> np.ndarray | None:
        """As `Scorer.matches`, for a prepared collection of one query."""
        return None

    @torch.no_grad()
    def scores(self, queries: Any, query: int, corpus: Any, rows: np.ndarray) -> np.ndarray:
        """Those of one prepared query, without gradients."""
        pairs = np.column_stack([np.full(len(rows), query), rows])
        scores, step = np.empty(len(rows)), self.pairs_per_call
        for start in range(0, len(rows), step):
            scores[start : start + step] = self(queries, corpus, pairs[start : start + step]).cpu()
        return scores

    def for_search(self) -> Any:
        """What has `encoding`, `prepare`, `scores` and `matches` once training is over.

        Rounded from double precision, a score does not depend on the rest of its batch.
        """
        return deepcopy(self).double()

    def arrays(self) -> dict[str, np.ndarray]:
        """What is stored."""
        return {name: weights.cpu().numpy().copy() for name, weights in self.state_dict().items()}

    def begin_step(self, progress: float) -> None:
        """Called before each training step, with the share of the run that is done."""

    def loss(self, good: Tensor, bad: Tensor) -> Tensor:
        """The pairwise hinge loss of one query's relevant and irrelevant scores."""
        return torch.relu(self.margin + bad - good[:, None]).mean()


def require_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"The setting {name} must be one of {', '.join(choices)}, not {value!r}.")


def by_query(pairs: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each run of pairs with one query, as that query's row [1] and the corpus rows."""
    for run in np.split(pairs, 1 + np.flatnonzero(np.diff(pairs[:, 0]))):
        yield run[:1, 0], np.ascontiguousarray(run[:, 1])
