"""Training a ranker from relevance judgements."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphseer.errors import InputError
from graphseer.formats.trec import AnyQrels
from graphseer.search.encoding import Encoding
from graphseer.search.judged import Judged
from graphseer.search.network import RankingNetwork
from graphseer.search.queries import to_graphs
from graphseer.search.stored import UntrainedRanker
from graphseer.search.trained import TrainedRanker
from graphseer.threads import limit
from graphseer.training.devices import compute_dtype
from graphseer.training.loop import Reporter, fit, seeded
from graphseer.training.optimizers import Recipe

# Under a time limit, the share of the time that one validation may take.
VALIDATION_TIME = 0.04
# Below this loss, random irrelevant graphs teach little, and harder ones are looked for.
EASY_LOSS = 0.1
MINED = 256
TELLING_QUERIES, TELLING_PAIRS = 20, 1000
FLAT = 0.005  # a gain in validation MAP that no longer counts as improving
WORDS_PER_SECOND = 2_000  # that the default model embeds on one core


def train_ranker(
    corpus: Any,
    queries: Any,
    qrels: AnyQrels,
    arch: str = "auto",
    *,
    seed: int = 0,
    time_limit: float | None = None,
    threads: int | None = None,
    **settings: Any,
) -> TrainedRanker | UntrainedRanker:
    """Learn from a qrels file, or `{query: {graph: grade}}`. A fifth of the queries validate."""
    deadline = None if time_limit is None else time.monotonic() + time_limit
    judged = Judged.of(to_graphs(corpus), to_graphs(queries), qrels)
    with limit(threads):
        return fit_or_choose(judged, arch, seed=seed, deadline=deadline, **settings)


def try_word_vectors(judged: Judged, deadline: float | None, say: Callable[[str], None]) -> Judged:
    """Sentences rank far better with word vectors: add them if the model and the time are there."""
    from graphseer.text.vectors import add_word_vectors

    seconds = 10 + (judged.corpus.node_ptr[-1] + judged.queries.node_ptr[-1]) / WORDS_PER_SECOND
    if deadline is not None and seconds > (deadline - time.monotonic()) / 2:
        say(f"Training without word vectors: adding them takes about {seconds:.0f} seconds.")
        return judged
    try:
        corpus, queries = map(add_word_vectors, (judged.corpus, judged.queries))
    except InputError as error:
        say(f"Training without word vectors. {error}")
        return judged
    say("Added word vectors. Index with --vectors too, so that searches need not compute them.")
    return replace(judged, corpus=corpus, queries=queries)


def fit_or_choose(
    judged: Judged,
    arch: str,
    *,
    seed: int = 0,
    deadline: float | None = None,
    report: Reporter | None = None,
    say: Callable[[str], None] = lambda line: None,
    **settings: Any,
) -> TrainedRanker | UntrainedRanker:
    """A trained ranker or, if `arch` is "auto" and that did better, an untrained one."""
    train, valid = judged.split(seed)
    say(f"Training on {len(train):,} queries and validating on {len(valid):,}.")
    if arch != "auto":
        return fit_ranker(
            train, valid, arch, seed=seed, deadline=deadline, report=report, **settings
        )
    if settings:
        raise InputError(f"The setting {min(settings)!r} needs an architecture, such as gxnet.")
    from graphseer.search.auto import choose_ranker

    best = choose_ranker(train, valid, seed=seed, deadline=deadline, report=report, say=say)
    return UntrainedRanker(best) if isinstance(best, str) else best


def fit_ranker(train: Judged, valid: Judged, arch: str = "gxnet", **options: Any) -> TrainedRanker:
    """Train one architecture, and keep the weights with the best MAP on `valid`.

    The options are those of `fit_and_record`.
    """
    return fit_and_record(train, valid, arch, **options)[0]


@dataclass
class Course:
    """What a training run did."""

    steps: int = 0
    maps: list[float] = field(default_factory=list)  # at each validation
    flat: bool = False  # validation had stopped improving by the end
    squeezed: bool = False  # a schedule was shortened to meet the deadline


def fit_and_record(
    train: Judged,
    valid: Judged,
    arch: str,
    *,
    seed: int = 0,
    deadline: float | None = None,
    report: Reporter | None = None,
    recipe: Recipe | None = None,
    trial_steps: int | None = None,
    until_flat: bool = False,
    device: str = "cpu",
    precision: str = "fp32",
    **settings: Any,
) -> tuple[TrainedRanker, Course]:
    """`train` and `valid` share a corpus. `deadline` is a `time.monotonic()` value.

    With `until_flat`, a schedule that ends while validation still improves is repeated from the
    best weights, and a perfect validation ends the run. Some networks' own recipes imply it.
    `trial_steps` asks for one short schedule with one validation instead.
    A GPU may train in the `precision` "bf16"; scores are always computed in full precision.
    """
    if arch == "gxnet" and "walks" in settings:
        arch = "gxnet-walks"
    with seeded(seed):
        ranker = TrainedRanker.build(arch, Encoding.of(train.corpus), **settings)
        ranker.network.move_to(device)
        if trial_steps:
            recipe = replace(ranker.network.recipe, steps=trial_steps, validations=1)
        until_flat = until_flat or (ranker.network.until_flat and recipe is None)
        task = _Ranking(ranker.network, train, valid, seed, stop_when_perfect=until_flat)
        task.in_bf16 = (
            compute_dtype(ranker.network.device, precision) == torch.bfloat16
            and ranker.network.device.type != "cpu"
        )
        if deadline is not None:
            task.fit_validation_into(VALIDATION_TIME * (deadline - time.monotonic()))
        course, recipe = task.course, recipe or _shortened(ranker.network, len(train))
        for repeat in count():
            started = time.monotonic()
            task.follow(_gentler(recipe) if repeat else recipe, seed + repeat, deadline, report)
            course.flat = _is_flat(course.maps, recipe.patience or 1)
            if course.flat or course.squeezed or not until_flat:
                break
            # A repeat of a few steps would gain nothing, and so pass for convergence.
            now = time.monotonic()
            if deadline is not None and deadline - now < (now - started) / 2:
                course.squeezed = True
                break
    ranker.valid_map = max(course.maps)
    return ranker, course


def _is_flat(maps: Sequence[float], window: int) -> bool:
    """Whether the last validations gained next to nothing, or nothing is left to gain."""
    return max(maps) == 1 or max(maps) - max(maps[:-window], default=0) <= FLAT


def _gentler(recipe: Recipe) -> Recipe:
    """For weights that are trained already."""
    muon_rate = recipe.muon_rate and recipe.muon_rate / 2
    return replace(recipe, learning_rate=recipe.learning_rate / 2, muon_rate=muon_rate)


def _shortened(network: RankingNetwork, queries: int) -> Recipe:
    """A handful of queries is learned by heart long before the usual number of steps."""
    steps = network.recipe.steps
    enough = max(100, 400 * queries // network.queries_per_step)
    return replace(network.recipe, steps=min(steps, enough)) if steps else network.recipe


class _Perfect(Exception):
    """Validation can improve no further."""


class _Ranking:
    """The `Task` of `training.loop.fit`. A batch is some queries, each with sampled candidates."""

    def __init__(
        self,
        network: RankingNetwork,
        train: Judged,
        valid: Judged,
        seed: int,
        stop_when_perfect: bool,
    ) -> None:
        self.network, self.train, self.stop_when_perfect = network, train, stop_when_perfect
        self.rng = np.random.default_rng(seed)
        corpus = network.encoding.apply(train.corpus)
        network.adapt(corpus)
        self.corpus, self.queries = network.prepare(corpus), self._prepare(train)
        self._validate_on(valid.sample(network.validation_pairs, seed))
        self.hardest: dict[int, np.ndarray] = {}
        self.recent_loss, self.in_bf16 = 1.0, False
        self.best_error = self.last_error = np.inf
        self.course = Course()
        self.shares: list[float] = []  # of the present schedule, before each of its steps

    def follow(
        self, recipe: Recipe, seed: int, deadline: float | None, report: Reporter | None
    ) -> None:
        """One schedule. The network ends with the best weights of this or an earlier one."""
        error, weights, self.shares = self.best_error, deepcopy(self.network.state_dict()), []
        try:
            with suppress(_Perfect):
                fit(self.network, self, recipe, seed=seed, deadline=deadline, report=report)
        except InputError:
            if error == np.inf or np.isfinite(self.last_error):
                raise
            self.network.eval()  # this repeat diverged, but the earlier weights are sound
        if self.best_error == error:
            self.network.load_state_dict(weights)
        self.course.steps += len(self.shares)
        if deadline is not None and recipe.steps:
            planned = np.arange(len(self.shares)) / recipe.steps
            hurried = not np.allclose(self.shares, planned, 1e-6, 0)
            self.course.squeezed = hurried or time.monotonic() > deadline

    def _prepare(self, judged: Judged) -> Any:
        return self.network.prepare(self.network.encoding.apply(judged.queries, "the queries"))

    def _validate_on(self, valid: Judged) -> None:
        self.valid, self.valid_queries = valid, self._prepare(valid)

    def fit_validation_into(self, seconds: float) -> None:
        rows = self.valid.candidates(0)[:100]
        for probe in (rows[:1], rows):  # the first compiles
            started = time.monotonic()
            self.network.scores(self.valid_queries, 0, self.corpus, probe)
        rate = len(rows) / max(time.monotonic() - started, 1e-6)
        self._validate_on(self.valid.sample(max(40, int(rate * seconds))))

    def epoch(self, rng: np.random.Generator) -> Sequence[np.ndarray]:
        steps = -(-len(self.train) // self.network.queries_per_step)
        return np.array_split(rng.permutation(len(self.train)), steps)

    def loss(self, batch: np.ndarray, progress: float) -> Tensor:
        self.shares.append(progress)
        self.network.begin_step(progress)
        drawn = [self._draw(query) for query in batch]
        if self.network.shares_candidates:
            pool = np.unique(np.concatenate([rows for both in drawn for rows in both]))
            drawn = [self.train.divide(query, pool) for query in batch]
        sizes = [len(rows) for both in drawn for rows in both]
        rows = np.concatenate([rows for both in drawn for rows in both])
        owners = np.repeat(np.repeat(batch, 2), sizes)
        with torch.autocast(self.network.device.type, torch.bfloat16, enabled=self.in_bf16):
            scores = self.network(self.queries, self.corpus, np.column_stack([owners, rows]))
        groups = scores.split(sizes)
        loss = torch.stack(list(map(self.network.loss, groups[::2], groups[1::2]))).mean()
        if self.network.hard_negatives:  # otherwise a GPU need not be waited for
            self.recent_loss += 0.1 * (loss.item() - self.recent_loss)
        return loss

    def _draw(self, query: int) -> tuple[np.ndarray, np.ndarray]:
        most = self.network.candidates_per_query
        if self.network.shares_candidates and self.train.listed[query] is None:
            most //= 2  # the other queries bring it more
        relevant = self.train.relevant[query]
        good = self.rng.choice(relevant, min(len(relevant), most // 2), replace=False)
        bad = self.train.irrelevant(query, most - len(good), self.rng)
        hardest = self.hardest.get(query, bad[:0])
        many = self.train.count(query) > MINED
        if self.network.hard_negatives and many and self.recent_loss < EASY_LOSS:
            pool = np.union1d(hardest, self.train.irrelevant(query, MINED, self.rng))
            scores = self.network.scores(self.queries, query, self.corpus, pool)
            hardest = self.hardest[query] = pool[np.argsort(-scores)[: len(bad) // 2]]
        return good, np.concatenate([hardest, bad[~np.isin(bad, hardest)]])[: len(bad)]

    def _is_telling(self) -> bool:
        """A small validation is perfect long before training has done its work."""
        return len(self.valid) >= TELLING_QUERIES and self.valid.pairs >= TELLING_PAIRS

    def validate(self) -> float:
        precisions, losses = [], []
        for query in range(len(self.valid)):
            rows = self.valid.candidates(query)
            scores = self.network.scores(self.valid_queries, query, self.corpus, rows)
            precisions.append(self.valid.average_precision(query, scores))
            is_good = np.isin(rows, self.valid.relevant[query])
            good, bad = scores[is_good][:200], scores[~is_good][:200]
            losses.append(float(self.network.loss(torch.tensor(good), torch.tensor(bad))))
        # Few queries often give equal MAPs; then the lower loss has the wider margins.
        error = -np.mean(precisions) + 1e-6 * np.tanh(np.mean(losses) / 10)
        if error < self.last_error:  # random irrelevant graphs still teach something
            self.recent_loss = 1.0
        self.last_error, self.best_error = error, min(self.best_error, error)
        self.course.maps.append(float(np.mean(precisions)))
        if self.stop_when_perfect and self.course.maps[-1] == 1 and self._is_telling():
            raise _Perfect
        return float(error)
