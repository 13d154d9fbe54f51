"""Train the bundled gap model, or with --measure give the test errors of its model card."""

from dataclasses import replace

import numpy as np

from benchmarks import harness
from graphseer import threads
from graphseer.cli.terminal import training_bar
from graphseer.cli.train import load_dataset
from graphseer.graphs import Graphs
from graphseer.prediction.datasets import Dataset, molecule_groups
from graphseer.prediction.fitting import train_model
from graphseer.prediction.manifest import BUNDLED
from graphseer.prediction.model import Model
from graphseer.prediction.presets import get_preset
from graphseer.prediction.scoring import score
from graphseer.prediction.targets import Labels

GAP_SETS = ("pcqm4m", "pubchem_gap")
TARGETS = ["homolumogap", "qm9_gap"]
QM9_ROWS = 16_000  # more would crowd out the larger molecules
EPOCHS = 50

# One network rather than the default two, so that predicting is quick on any CPU.
PRESET = replace(get_preset("expc"), members=1)


def load(data, name, split):
    column = "gap" if name == "qm9" else "homolumogap"
    return load_dataset(data / name / f"{split}.csv.gz", [column], PRESET.featurisation, 1, None)


def pooled(parts, names):
    """Join data sets. Each comes with the position of the target that it fills."""
    values = np.vstack(
        [np.where(np.arange(len(names)) == at, p.labels.values, np.nan) for p, at in parts]
    )
    labels = Labels(names, values, np.zeros(values.shape, np.int8))
    return Dataset(Graphs.concat([part.graphs for part, _ in parts]), labels)


def gaps(data, split, names):
    return pooled([(load(data, name, split), 0) for name in GAP_SETS], names)


def unseen(part, others):
    """The rows of `part` whose molecule is in none of the other sets."""
    groups = molecule_groups(Graphs.concat([part.graphs, *(other.graphs for other in others)]))
    return part[~np.isin(groups[: len(part)], groups[len(part) :])]


def first_target_only(model):
    for member in model.network:
        for layer in (member.head, member.spread):
            layer.weight.data, layer.bias.data = layer.weight.data[:1], layer.bias.data[:1]
    return replace(model, targets=model.targets[:1], interval_factors=model.interval_factors[:1])


def train(data):
    # QM9 has another basis set, so its gaps are a second target. Its smallest molecules go first.
    qm9 = unseen(
        load(data, "qm9", "train"), [gaps(data, split, TARGETS) for split in ("valid", "test")]
    )
    qm9 = qm9[np.argsort(qm9.graphs.sizes >= 8, kind="stable")[:QM9_ROWS]]
    parts = [(load(data, name, "train"), 0) for name in GAP_SETS] + [(qm9, 1)]
    with training_bar() as report:
        model = train_model(
            pooled(parts, TARGETS),
            gaps(data, "valid", TARGETS),
            PRESET,
            epochs=EPOCHS,
            report=report,
        )
    first_target_only(model).save(BUNDLED)
    print(model.training["validation"])


def measure(data):
    model = Model.load()
    tests = {name: load(data, name, "test") for name in (*GAP_SETS, "qm9")}
    tests["pcqm4m + pubchem_gap"] = both = gaps(data, "test", TARGETS[:1])
    for low, high in ((1, 9), (10, 19), (20, 29), (30, 60)):
        tests[f"of those, {low} to {high} atoms"] = both[
            (both.graphs.sizes >= low) & (both.graphs.sizes <= high)
        ]
    harness.print_header("Test set", "Molecules", "MAE (eV)", "90% interval covers")
    for name, test in tests.items():
        (found,) = score(
            model.predict(test.graphs), replace(test.labels, names=TARGETS[:1])
        ).values()
        harness.print_row(
            name, f"{found['rows']:,}", f"{found['mae']:.3f}", f"{found['coverage']:.0%}"
        )


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--measure", action="store_true")
    options = parser.parse_args()
    with threads.limit(1):
        (measure if options.measure else train)(options.data)
