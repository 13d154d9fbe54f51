"""`--arch auto`: try the rankers that suit the data, and keep the best on validation queries.

The likeliest winners go first: `contains` and the guided match where relevance is structural, the
bag of subtrees where it is semantic. The other networks get a short trial, and a full run only if
that brings them near the lead.
"""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphseer.errors import InputError
from graphseer.search.judged import Judged
from graphseer.search.metrics import chance_precision
from graphseer.search.ranker import get_ranker
from graphseer.search.trained import TrainedRanker
from graphseer.search.training import fit_ranker
from graphseer.training.loop import Reporter

MOST_PAIRS = 20_000  # on which rankers are compared
PAIRS_PER_SECOND = 300  # of the time limit, if that is fewer
SLOW_SECONDS = 2.0  # after which a ranker that is behind is given up
SPARE_SECONDS = 8.0  # needed to start an outsider, which may have to be compiled first
PERFECT = 0.9995
TRIAL_STEPS = 150
PROMISING = 0.8  # of the leader's gain over chance, for a trial to earn a full run
OUTSIDERS = ("shortest-path", "pyramid", "graphlet", "random-walk", "rrwm")


@dataclass
class _Entry:
    name: str
    ranker: TrainedRanker | str | None = None
    precisions: list[float] = field(default_factory=list)  # of the first validation queries
    seconds: float = 0.0
    note: str = ""

    @property
    def score(self) -> float:
        return float(np.mean(self.precisions)) if self.precisions else 0.0


def choose_ranker(
    train: Judged,
    valid: Judged,
    *,
    seed: int = 0,
    deadline: float | None = None,
    report: Reporter | None = None,
    say: Callable[[str], None] = lambda line: None,
) -> TrainedRanker | str:
    """A trained ranker, or the name of an untrained one. `say` gets the lines of the comparison."""
    contest = _Contest(train, valid, seed, deadline, report)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The kernel does not compare")
        contest.run()
    for line in contest.table():
        say(line)
    return contest.leader.ranker or "wl"


class _Contest:
    def __init__(
        self,
        train: Judged,
        valid: Judged,
        seed: int,
        deadline: float | None,
        report: Reporter | None,
    ) -> None:
        self.train, self.valid, self.seed, self.report = train, valid, seed, report
        self.deadline = math.inf if deadline is None else deadline
        self.pairs = int(np.clip(PAIRS_PER_SECOND * self.left, 600, MOST_PAIRS))
        self.sample = _narrowed(valid.sample(self.pairs, seed))
        chance = [
            chance_precision(len(relevant), self.sample.count(query))
            for query, relevant in enumerate(self.sample.relevant)
        ]
        self.chance = _Entry("random", precisions=chance)
        self.leader = _Entry("wl")
        self.entries: dict[str, _Entry] = {}

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    def run(self) -> None:
        kind = self.train.corpus.schema.kind
        contains = self.untrained("contains")
        words = self.untrained("wl")
        if kind == "molecule":
            self.untrained("similar")
        if self._is_unbeatable():
            self.leader.note = "perfect on training queries too, so nothing was trained"
            return
        bag = self.trained("subtrees", share=0.25)
        untrained_gain = max(self._gain(contains), self._gain(words), 0.02)
        if self._gain(bag) > 2 * untrained_gain:
            # Relevance follows what a graph is, so a vector for each does better than matching.
            trials: dict[str, dict[str, Any]] = {"gmn": {"variant": "embed"}, "gxnet": {}}
        else:
            self.trained("gxnet", share=0.85)
            trials = {"gmn": {}, "sprw" if kind == "text" else "isonet": {}}
        for name in OUTSIDERS:
            self.untrained(name, needed=SPARE_SECONDS)
        if self.leader.score >= PERFECT:
            return
        tried = [
            self.trained(arch, 0.25, SPARE_SECONDS, trial_steps=TRIAL_STEPS, **settings)
            for arch, settings in trials.items()
        ]
        best = max(tried, key=self._gain)
        if self._gain(best) >= PROMISING * self._gain(self.leader) > 0:
            self.trained(best.name, 0.85, SPARE_SECONDS + 3 * best.seconds, **trials[best.name])

    def untrained(self, name: str, needed: float = 0.0) -> _Entry:
        return self._enter(name, lambda: name, needed)

    def trained(self, arch: str, share: float, needed: float = 1.0, **options: Any) -> _Entry:
        """Train for at most that share of the time left. The options are those of `fit_ranker`."""
        options |= {"seed": self.seed, "report": self.report}
        if self.deadline < math.inf:
            options["deadline"] = time.monotonic() + share * self.left
        is_trial = "trial_steps" in options
        valid = self.valid.sample(500) if is_trial else self.valid
        entry = self._enter(arch, lambda: fit_ranker(self.train, valid, arch, **options), needed)
        if entry.ranker:
            notes = options.get("variant"), "short trial" * is_trial, entry.note
            entry.note = ", ".join(filter(None, notes))
        return entry

    def _enter(self, name: str, make: Callable[[], TrainedRanker | str], needed: float) -> _Entry:
        entry, started = _Entry(name), time.monotonic()
        if self.left < needed:
            entry.note = "not tried: no time left"
            return self.entries.setdefault(name, entry)
        try:
            entry.ranker = make()
            self._judge(entry)
        except InputError as error:
            entry = _Entry(name, note=f"not usable: {error}")
        entry.seconds = time.monotonic() - started
        if entry.precisions and self._beats_leader(entry):
            self.leader = entry
        if self.entries.get(name) is not self.leader:
            self.entries[name] = entry
        return entry

    def _judge(self, entry: _Entry) -> None:
        sample, scorer = self.sample, get_ranker(entry.ranker or "").bind(self.sample.corpus)
        patience = math.inf
        for query in range(len(sample)):
            scores = scorer.scores(sample.queries[query], sample.candidates(query))
            entry.precisions.append(sample.average_precision(query, scores))
            # The clock starts after the first query, which may include compiling.
            patience = min(patience, time.monotonic() + min(SLOW_SECONDS, self.left / 20))
            hopeless = query >= 4 and time.monotonic() > patience and self._lead(entry) < -0.05
            if query + 1 < len(sample) and (hopeless or self.left < 0):
                entry.note = f"first {query + 1} queries only"
                return

    def _lead(self, entry: _Entry) -> float:
        """Over the leader, on the queries that both were judged on."""
        both = list(zip(entry.precisions, self.leader.precisions, strict=False))
        return float(np.mean([ours - theirs for ours, theirs in both])) if both else math.inf

    def _beats_leader(self, entry: _Entry) -> bool:
        if 2 * len(entry.precisions) < len(self.leader.precisions):
            return False
        # A perfect untrained leader has erred on training queries, or nothing would be trained.
        wins_ties = isinstance(self.leader.ranker, str) and isinstance(entry.ranker, TrainedRanker)
        return self._lead(entry) > 0 or (wins_ties and entry.score >= PERFECT)

    def _gain(self, entry: _Entry) -> float:
        judged = len(entry.precisions)
        return entry.score - float(np.mean(self.chance.precisions[:judged])) if judged else 0.0

    def _is_unbeatable(self) -> bool:
        if self.leader.ranker is None or self.leader.score < PERFECT:
            return False
        others = _narrowed(self.train.sample(self.pairs, self.seed))
        return bool(others.average_precisions(self.leader.ranker).mean() >= PERFECT)

    def table(self) -> list[str]:
        pairs = self.sample.pairs
        lines = [
            f"Compared on {len(self.sample):,} validation queries ({pairs:,} pairs):",
            f"  {'ranker':<14}{'MAP':>6}{'seconds':>9}",
        ]
        for entry in sorted([self.chance, *self.entries.values()], key=lambda e: -e.score):
            figures = f"{entry.score:>6.3f}{entry.seconds:>9.1f}" if entry.precisions else " " * 15
            notes = ", ".join(filter(None, ["kept" * (entry is self.leader), entry.note]))
            lines.append(f"  {entry.name:<14}{figures}  {notes}".rstrip())
        if self.leader.ranker is None:
            lines.append("No ranker could be judged in time, so wl is kept. Allow more time.")
        return lines


def _narrowed(judged: Judged) -> Judged:
    """The same task on only the graphs that are candidates, which spares preparing the rest."""
    if any(rows is None for rows in judged.listed):
        return judged
    used = np.unique(np.concatenate([judged.candidates(q) for q in range(len(judged))]))
    return replace(
        judged,
        corpus=judged.corpus[used],
        relevant=[used.searchsorted(rows) for rows in judged.relevant],
        listed=[used.searchsorted(judged.candidates(q)) for q in range(len(judged))],
    )
