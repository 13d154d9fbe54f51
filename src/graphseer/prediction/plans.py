"""Which members a model gets: by default, with folds, by the recipe, or to fine-tune another."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle, islice

from graphseer.chem.columns import Featurisation
from graphseer.errors import InputError
from graphseer.prediction.boosting import Boosting
from graphseer.prediction.fitting import Start
from graphseer.prediction.members import TREES, NetworkMember
from graphseer.prediction.model import Model
from graphseer.prediction.presets import (
    PRETRAINED_PRESET,
    Preset,
    get_preset,
    preset_for_fine_tuning,
)

# The report's weights, in the order of its Table 4: eight folds, then any trained on all rows.
KDD_2021 = {
    "graphormer": (0.05, 0.05, 0.05, 0.08, 0.05, 0.08, 0.08, 0.05, 0.05, 0.08),
    "expc": (0.05, 0.05, 0.05, 0.03, 0.05, 0.03, 0.05, 0.03),
}
KDD_FOLDS = 8
TREE_ROWS = range(60, 50_001)  # where trees are tried unasked
TREE_WEIGHT = 0.35  # before validation has its say
TREE_TIME = 0.2  # the most of a time limit that they may take
FEWEST_ROUNDS = 60


@dataclass(frozen=True)
class Assignment:
    """One member to train. The weights of a family keep their proportions."""

    family: str
    learner: Preset | Boosting
    seed: int
    fold: int | None
    weight: float
    start: Start | None = None


@dataclass(frozen=True)
class Plan:
    """The settings of `graphseer train` that shape the model."""

    arch: str = "expc"
    preset: str = "default"
    conformers: str | None = None
    folds: int | None = None
    members: int | None = None
    recipe: str | None = None
    fit_weights: bool = True
    trees: bool | None = None  # None: where the table is small, and the preset is the default
    bond_noise: tuple[float, float] | None = None
    source: Model | None = None  # to fine-tune
    pretrained: bool = True  # start from the network that learned descriptors, where it fits
    stored: Featurisation | None = None  # what the input holds, if it is already featurised

    def __post_init__(self) -> None:
        if self.recipe and (self.folds or self.members or self.source):
            raise InputError("The recipe sets its own members: leave out folds, members and from.")
        if self.folds and self.members:
            raise InputError("With folds there is one network for each: leave out members.")
        if self.source and (self.conformers or self.preset != "default"):
            raise InputError(
                "A fine-tuned model keeps its networks: leave out preset and conformers."
            )
        if self.recipe and self.trees:
            raise InputError("The recipe has no trees.")
        if (self.folds or 2) < 2 or (self.members or 1) < 1:
            raise InputError("There must be at least two folds, and one member.")
        asked = self.bond_noise or (self.conformers == "file" and not self.stored)
        if asked and "graphormer" not in self._networks():
            raise InputError("Only Graphormer reads coordinates: use --arch graphormer.")

    @property
    def n_folds(self) -> int | None:
        return KDD_FOLDS if self.recipe else self.folds

    @property
    def featurisation(self) -> Featurisation:
        """Everything that any member may read, so that the input is featurised once."""
        learners = [preset.sized_for(0) for each in self._networks().values() for preset, _ in each]
        trees = [boosting.featurisation for boosting in self._boosting()]
        return Featurisation.covering([preset.featurisation for preset in learners] + trees)

    def assignments(
        self,
        n_rows: int,
        n_targets: int,
        seed: int,
        seconds: float | None,
        say: Callable[[str], None],
    ) -> list[Assignment]:
        """Trees come first and Graphormers last, so that time left over goes to the slowest."""
        folds: list[int | None] = list(range(self.n_folds or 0))
        found, first_seed = [], 1000 * seed  # so that two runs share no member's seed
        for boosting in self._boosting() if self.trees or n_rows in TREE_ROWS else ():
            cost = boosting.seconds(n_rows, n_targets) * (len(folds) or 1)
            rounds = int(boosting.rounds * min(1, TREE_TIME * (seconds or 1e12) / cost))
            if rounds < FEWEST_ROUNDS:
                say("The time limit leaves no time for boosted trees.")
                continue
            learner, weight = replace(boosting, rounds=rounds), TREE_WEIGHT / (len(folds) or 1)
            found += [
                Assignment(TREES, learner, first_seed + (f or 0), f, weight)
                for f in folds or [None]
            ]
        for family, starts in sorted(networks := self._networks().items()):
            count = len(folds) or self.members or len(starts)
            weights = [(1 - TREE_WEIGHT) / count / len(networks)] * count
            weights = list(KDD_2021[family]) if self.recipe else weights
            for i, (preset, start) in enumerate(islice(cycle(starts), len(weights))):
                preset = preset.sized_for(n_rows)
                if self.pretrained and preset == PRETRAINED_PRESET:
                    preset, start = replace(preset, pretrained=True), Start.pretrained()
                fold, own = (i, i) if i < len(folds) else (None, i - len(folds))
                found.append(Assignment(family, preset, first_seed + own, fold, weights[i], start))
        return found

    def _networks(self) -> dict[str, list[tuple[Preset, Start | None]]]:
        found: dict[str, list[tuple[Preset, Start | None]]] = {}
        if self.source:
            for member in self.source.members:
                if isinstance(member, NetworkMember):
                    family, preset = preset_for_fine_tuning(
                        member.network.config, member.featurisation
                    )
                    start = Start(dict(member.tensors()), self.source.targets)
                    found.setdefault(family, []).append((preset.with_noise(self.bond_noise), start))
            return found
        conformers = self.conformers or (self.stored and self.stored.conformers) or None
        for family in KDD_2021 if self.recipe else [self.arch]:
            preset = self._preset(family, self.preset, conformers).with_noise(self.bond_noise)
            found[family] = [(preset, None)] * preset.members
        return found

    def _boosting(self) -> list[Boosting]:
        unasked = self.trees is None and self.preset == "default" and not self.recipe
        featurisation = self._preset("expc").sized_for(0).featurisation
        return [Boosting(featurisation)] if self.trees or unasked else []

    def _preset(self, arch: str, name: str = "default", conformers: str | None = None) -> Preset:
        """Without the optional columns that a folder of an earlier release lacks."""
        preset = get_preset(arch, name, conformers)
        held = [c for c in preset.small_columns if not self.stored or c in self.stored.atom_columns]
        return replace(preset, small_columns=tuple(held))
