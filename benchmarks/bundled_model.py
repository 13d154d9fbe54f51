"""Train the bundled gap model, or with --measure give the test errors of its model card.

The teachers start from a network trained on QM9, from the pretrained one, and from nothing. They
label molecules that have no DFT value, and the last kind then learns from those labels and the real
ones.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks import harness, qm9
from benchmarks.edited_molecules import edited
from graphseer import threads
from graphseer.chem.columns import atom_column
from graphseer.graphs import Graphs
from graphseer.prediction.blending import fit_intervals
from graphseer.prediction.datasets import Dataset
from graphseer.prediction.ensemble import Settings
from graphseer.prediction.fitting import Start
from graphseer.prediction.inputs import as_graphs
from graphseer.prediction.manifest import BUNDLED
from graphseer.prediction.model import Model
from graphseer.prediction.pipeline import train_model
from graphseer.prediction.plans import Assignment, Plan
from graphseer.prediction.presets import PRETRAINED_PRESET, Preset, get_preset
from graphseer.prediction.scoring import score
from graphseer.prediction.splits import Split
from graphseer.prediction.targets import Labels

GAP_SETS = ("pcqm4m", "pubchem_gap")
TARGET = "homolumogap"
SMALL = get_preset("expc")
FEATURES = PRETRAINED_PRESET.featurisation
# Shares of the usual learning rate, so that teachers with one start differ.
WIDE_RATES, PRETRAINED_RATES = (0.7, 0.35, 1.0), (1.0, 0.5)
SHARES = {"wide": 0.35, "pretrained": 0.45, "small": 0.2}
SMALL_EPOCHS, WIDE_EPOCHS, PRETRAINED_EPOCHS, STUDENT_EPOCHS = 50, 26, 45, 15
STUDENT_RATE, STUDENT_NOISE = 0.6, 0.3  # with so many labels it needs less noise
# More of QM9 would crowd out the larger molecules.
SMALL_QM9_ROWS, TEACHER_QM9_ROWS, STUDENT_QM9_ROWS = 16_000, 3_000, 12_000
EDITED_ROWS, CORPUS_ROWS, HIV_ROWS = 90_000, 12_000, 8_000
REAL_COPIES = 2  # how often the student sees a DFT label in an epoch
MAX_ATOMS = 50


@dataclass(frozen=True)
class Networks(Plan):
    """One network for each share of the usual learning rate."""

    learner: Preset = SMALL
    start: Start | None = None
    rates: tuple = (1.0,)

    @classmethod
    def after(cls, model, rates, noise=1.0):
        (member,) = model.members
        config = replace(member.network.config, noise=noise)
        learner = Preset(config, member.featurisation, SMALL.recipe)
        return cls(learner=learner, start=Start(member.tensors(), model.targets), rates=rates)

    def assignments(self, *arguments):
        recipes = map(self.learner.recipe.slowed, self.rates)
        return [
            Assignment("expc", replace(self.learner, recipe=recipe), seed, None, 1.0, self.start)
            for seed, recipe in enumerate(recipes)
        ]


def dataset(graphs, values, name=TARGET):
    values = np.asarray(values, float)[:, None]
    labels = Labels([name], values, np.zeros(values.shape, np.int8))
    return Dataset.of(graphs, labels)[graphs.sizes > 0]


def table(data, names, split):
    parts = [pd.read_csv(data / name / f"{split}.csv.gz") for name in names]
    return pd.concat(parts).rename(columns={"gap": TARGET})


def load(data, names, split):
    rows = table(data, names, split)
    return dataset(as_graphs(rows["smiles"], FEATURES, None), rows[TARGET])


def joined(parts, name=TARGET):
    values = np.concatenate([part.labels.values[:, 0] for part in parts])
    return dataset(Graphs.concat([part.graphs() for part in parts]), values, name)


def with_second_target(first, second=None):
    """The rows of `second` fill a target of their own."""
    both = joined([first, second]) if second else first
    own = (np.arange(len(both)) < len(first))[:, None] == [True, False]
    values = np.where(own, both.labels.values, np.nan)
    return replace(both, labels=Labels([TARGET, "qm9"], values, np.zeros(values.shape, np.int8)))


def small_molecules(data, train, valid):
    """QM9's training rows, smallest first, moved by a line to the other basis set's scale."""
    rows = load(data, ["qm9"], "train")
    _, ours, theirs = np.intersect1d(train.keys, rows.keys, return_indices=True)
    line = np.polyfit(rows.labels.values[theirs, 0], train.labels.values[ours, 0], 1)
    print(f"{len(ours)} shared training molecules: gap = {line[0]:.3f} QM9 {line[1]:+.3f}")
    rows = dataset(rows.graphs(), np.polyval(line, rows.labels.values[:, 0]))
    rows = rows[~np.isin(rows.keys, np.r_[train.keys, valid.keys])]
    return rows[np.argsort(rows.sizes.clip(max=8), kind="stable")]


def unlabelled(data, teach, known):
    """Molecules of the teachers' elements, and none that has a DFT value here."""
    smiles = edited(list(table(data, GAP_SETS, "train")["smiles"]), EDITED_ROWS)
    smiles += list(pd.read_csv(data / "corpus/moses_test.csv.gz")["SMILES"][:CORPUS_ROWS])
    for file in sorted(data.glob("moleculenet/*.csv.gz")):
        column = pd.read_csv(file)["smiles"].dropna().sample(frac=1, random_state=0)
        smiles += [text for text in column[:HIV_ROWS] if "." not in text]
    graphs = as_graphs(smiles, FEATURES, None)
    elements = np.unique(atom_column(known.store, "element"))
    foreign = np.r_[0, np.cumsum(~np.isin(atom_column(graphs, "element"), elements))]
    graphs = graphs[(np.diff(foreign[graphs.node_ptr]) == 0) & (graphs.sizes <= MAX_ATOMS)]
    pool = dataset(graphs, np.zeros(len(graphs)))
    first = np.unique(pool.keys, return_index=True)[1]
    pool = pool[first[~np.isin(pool.keys[first], known.keys)]]
    values, margins = pool.map(teach).T
    return dataset(pool.graphs(), values), margins


def learn_spread(student, pool, margins):
    """Its own errors say little, as it copies the teachers; so it learns their intervals too."""
    network = student.members[0].network

    @torch.no_grad()
    def directions(graphs):
        batch = network.assemble(student.featurisation.select(graphs))
        return torch.nn.functional.normalize(network.represent(batch, torch.float32)).numpy()

    x = np.c_[pool.map(directions), np.ones(len(pool))]
    y = np.log(margins / student.targets[0].scale)
    solution = torch.tensor(np.linalg.solve(x.T @ x + 0.01 * np.eye(x.shape[1]), x.T @ y))
    network.spread.load_state_dict({"weight": solution[None, :-1], "bias": solution[-1:]})


def fitted(folder, train, valid, plan, epochs):
    if not folder.exists():
        (members := folder.with_suffix(".members")).mkdir(parents=True, exist_ok=True)
        valid = replace(valid, labels=replace(valid.labels, names=train.labels.names))
        train_model(Split(train, valid), plan, Settings(epochs), work=members).model.save(folder)
    return Model.load(folder)


def train(data, work):
    real, valid = load(data, GAP_SETS, "train"), load(data, GAP_SETS, "valid")
    small = small_molecules(data, real, valid)
    rows = with_second_target(real, small[np.arange(SMALL_QM9_ROWS)])
    narrow = fitted(work / "small", rows, with_second_target(valid), Networks(), SMALL_EPOCHS)

    rows = joined([real, small[np.arange(TEACHER_QM9_ROWS)]])
    plan = Networks(learner=PRETRAINED_PRESET, start=Start.pretrained(), rates=PRETRAINED_RATES)
    pretrained = fitted(work / "pretrained", rows, valid, plan, PRETRAINED_EPOCHS)

    start = Model.load(qm9.trained(data, work, seed=0))
    rows = joined([rows], start.targets[0].name)
    wide = fitted(work / "teachers", rows, valid, Networks.after(start, WIDE_RATES), WIDE_EPOCHS)
    teachers = {"wide": wide, "pretrained": pretrained, "small": narrow}

    def teach(graphs):
        """[molecules, 2]: the teachers' value, and how unsure they are of it."""
        values, margins = np.stack(
            [np.array(teachers[n].estimate(graphs))[..., 0] for n in SHARES], 1
        )
        shares = np.array(list(SHARES.values()))
        value = shares @ values
        return np.c_[value, shares @ (margins + 2 * abs(values - value))]

    error = abs(valid.map(teach)[:, :1] - valid.labels.values).mean()
    print(f"Validation MAE of the teachers: {error:.4f}")
    pool, margins = unlabelled(data, teach, joined([real, valid, small]))
    print(f"They labelled {len(pool)} molecules")
    small = small[np.arange(STUDENT_QM9_ROWS)]
    tiny = small[small.sizes <= 5]  # so few that a network would neglect them
    rows = joined([*[real] * REAL_COPIES, small, *[tiny] * 10, pool])
    plan = Networks.after(narrow, (STUDENT_RATE,), STUDENT_NOISE)
    student = fitted(work / "student", rows, valid, plan, STUDENT_EPOCHS)

    # Only molecules with DFT values make a fragment familiar.
    student.domain = wide.domain
    learn_spread(student, pool, margins)
    blended = student.blended(valid.graphs(), valid.map(student.domain.novelty))
    student.intervals = fit_intervals(*blended, student.targets, valid.labels)
    scores = {"validation": score(student.predict(valid.graphs()), valid.labels)}
    student.training = {**student.training, "scores": scores}
    student.save(BUNDLED)
    print(student.intervals, scores)


def measure(data):
    model, both = Model.load(), load(data, GAP_SETS, "test")
    tests = {name: load(data, [name], "test") for name in GAP_SETS} | {"Both": both}
    in_qm9 = np.isin(both.keys, load(data, ["qm9"], "train").keys)
    tests["not among QM9's training molecules"] = both[~in_qm9]
    for low, high in ((1, 9), (10, 19), (20, 29), (30, 60)):
        tests[f"{low} to {high} atoms"] = both[(both.sizes >= low) & (both.sizes <= high)]
    predicted = model.predict(both.graphs())
    fifths = np.array_split(np.argsort((predicted.high - predicted.low)[:, 0]), 5)
    tests |= {"narrowest fifth": both[fifths[0]], "widest fifth": both[fifths[-1]]}
    tests["with a note"] = both[np.array(predicted.notes) != ""]
    tests["qm9"] = load(data, ["qm9"], "test")
    harness.print_header("Test set", "Molecules", "MAE (eV)", "90% interval covers")
    for name, test in tests.items():
        found = score(model.predict(test.graphs()), test.labels)[TARGET]
        cells = f"{found['rows']:,}", f"{found['mae']:.3f}", f"{found['coverage']:.1%}"
        harness.print_row(name, *cells)


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--work", type=Path, default=qm9.WORK, help="keeps the finished stages")
    parser.add_argument("--measure", action="store_true")
    options = parser.parse_args()
    with threads.limit(None):
        measure(options.data) if options.measure else train(options.data, options.work)
