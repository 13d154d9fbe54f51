"""The named settings of each architecture."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from graphseer.chem import columns
from graphseer.chem.columns import Featurisation
from graphseer.errors import InputError
from graphseer.prediction.networks.expc import ExpCConfig
from graphseer.prediction.networks.graphormer import GraphormerConfig
from graphseer.prediction.networks.residual_expc import ResidualExpCConfig
from graphseer.training.optimizers import Recipe

LARGE_ROWS = 40_000
FINE_TUNING_RATE = 0.3
PRETRAINED = Path(__file__).with_name("pretrained.safetensors")


@dataclass(frozen=True)
class Preset:
    """Without a batch size, or a length in the recipe, they follow from the size of the data."""

    config: Any
    featurisation: Featurisation
    recipe: Recipe
    batch_size: int | None = None
    members: int = 1
    pretrained: bool = False  # the network starts from PRETRAINED
    # From LARGE_ROWS on, this replaces `config`. Below, the network also reads `small_columns`.
    large_config: Any = None
    small_columns: tuple[str, ...] = ()

    def sized_for(self, n_rows: int) -> "Preset":
        if n_rows >= LARGE_ROWS:
            return replace(self, config=self.large_config or self.config)
        atoms = self.featurisation.atom_columns + self.small_columns
        return replace(self, featurisation=replace(self.featurisation, atom_columns=atoms))

    def with_noise(self, noise: tuple[float, float] | None) -> "Preset":
        """With another μ and b for Graphormer's noise on bond lengths."""
        if not (noise and isinstance(self.config, GraphormerConfig)):
            return self
        return replace(self, config=replace(self.config, noise_mean=noise[0], noise_scale=noise[1]))

    def plan(
        self, n_train: int, n_valid: int, epochs: int | None, only_yes_no: bool = False
    ) -> tuple[int, Recipe]:
        """The batch size and the recipe for this many molecules."""
        batch_size = self.batch_size or min(256, max(16, round(1.28 * n_train**0.5)))
        recipe = self.recipe
        if epochs or not (recipe.epochs or recipe.steps):
            usual = 40 * (10_000 / n_train) ** (0.1 if n_train < 10_000 else 0.2)
            usual = min(usual, 40) if self.pretrained else usual
            # Yes and no are learned by heart much sooner than numbers.
            epochs = epochs or max(20, round(usual / (2 if only_yes_no else 1)))
            recipe = replace(recipe, epochs=epochs, steps=None)
        seen = recipe.epochs * n_train if recipe.epochs else math.inf
        if self.pretrained:
            # The fewer the rows, the nearer it should stay to its start; but it must get somewhere.
            share = max((n_train / 30_000) ** 0.5, 160 * batch_size / seen)
            recipe = recipe.slowed(min(1, share))
        # Validating may cost about a fiftieth of the run; it is three times as quick as training.
        validations = max(2, int(min(recipe.validations, 0.06 * seen / n_valid)))
        # On few rows an early checkpoint often wins by luck, though the annealed one is better.
        return batch_size, replace(recipe, validations=validations, tolerance=n_valid**-0.5)


# None of these follows the spelling, which spares parsing each molecule a second time.
_LAPTOP_ATOMS = (
    *("element", "degree", "charge", "hydrogens", "radicals", "hybridisation", "aromatic"),
    *("in_ring", "chiral_centre", *columns.TOPOLOGY_ATOMS),
)
_LAPTOP_BONDS = (*columns.OGB_BONDS, *columns.TOPOLOGY_BONDS)

PRESETS = {
    ("expc", "default"): Preset(
        ResidualExpCConfig(),
        Featurisation(_LAPTOP_ATOMS, _LAPTOP_BONDS),
        Recipe(learning_rate=0.01, muon_rate=0.015, weight_decay=0.05, validations=20),
        members=2,
        large_config=ResidualExpCConfig(width=192, expanded_width=192, readout_width=384),
        small_columns=tuple(columns.CONTRIBUTIONS),
    ),
    ("expc", "paper"): Preset(
        ExpCConfig(),
        Featurisation(tuple(columns.OGB_ATOMS), tuple(columns.OGB_BONDS)),
        Recipe(
            epochs=100,
            learning_rate=1e-4,
            warmup=0,
            decay_stages=5,
            decay_factor=0.75,
            validations=100,
        ),
        batch_size=256,
    ),
    ("graphormer", "default"): Preset(
        GraphormerConfig(
            n_layers=6,
            width=128,
            inner_width=128,
            heads=16,
            dropout=0,
            n_kernels=64,
            narrow_kernels=True,
        ),
        Featurisation(_LAPTOP_ATOMS, _LAPTOP_BONDS, "fast"),
        Recipe(learning_rate=0.02, muon_rate=0.015, weight_decay=0.05, validations=20),
    ),
    ("graphormer", "paper"): Preset(
        GraphormerConfig(),
        Featurisation(tuple(columns.REPORT_ATOMS), tuple(columns.REPORT_BONDS), "paper"),
        Recipe(
            steps=1_500_000,
            learning_rate=2e-4,
            clip_norm=5.0,
            warmup=10_000 / 1_500_000,
            validations=100,
        ),
        batch_size=1024,
    ),
}


# The network whose weights are in PRETRAINED. Pretrain again after changing its size or columns.
PRETRAINED_PRESET = PRESETS["expc", "default"].sized_for(0)


def get_preset(arch: str, name: str = "default", conformers: str | None = None) -> Preset:
    """`conformers` overrides Graphormer's mode; ExpC* reads no coordinates in any."""
    if (arch, name) not in PRESETS:
        known = ", ".join(preset for owner, preset in PRESETS if owner == arch)
        raise InputError(f"{arch} has no preset {name!r}. It has: {known}.")
    preset = PRESETS[arch, name]
    if conformers and preset.featurisation.conformers != "none":
        return replace(preset, featurisation=replace(preset.featurisation, conformers=conformers))
    return preset


def preset_for_fine_tuning(config: Any, featurisation: Featurisation) -> tuple[str, Preset]:
    """The architecture of a trained network, and how to go on: as it was trained, but gently."""
    arch, preset = min(
        ((arch, p) for (arch, _), p in PRESETS.items() if type(p.config) is type(config)),
        key=lambda pair: abs(pair[1].config.width - config.width),
    )
    recipe = replace(preset.recipe, epochs=None, steps=None)
    return arch, Preset(config, featurisation, recipe.slowed(FINE_TUNING_RATE))
