"""Train the network that default models start from, on RDKit's descriptors.

It sees no measured value, and no molecule of the four tables of `small_tables`.
"""

from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase
from rdkit.Chem import Descriptors
from safetensors.torch import save_file
from torch.nn.functional import smooth_l1_loss

from benchmarks import harness
from benchmarks.small_tables import TABLES
from graphseer import threads
from graphseer.chem.environments import molecule_keys
from graphseer.prediction.datasets import Dataset
from graphseer.prediction.fitting import Supervised, fit_network
from graphseer.prediction.inputs import as_graphs
from graphseer.prediction.presets import PRETRAINED
from graphseer.prediction.presets import PRETRAINED_PRESET as PRESET
from graphseer.prediction.targets import Labels, Target

EPOCHS, BATCH, NOISE = 12, 160, 0.3
MAX_ATOMS = 56
# These take half of the time of all.
SLOW = ("qed", "BCUT", "Ipc", "BertzCT", "SPS", "EStateIndex")
DESCRIPTORS = [f for name, f in Descriptors.descList if not any(part in name for part in SLOW)]


def structures(data, file, column="smiles"):
    return list(pd.read_csv(data / f"{file}.csv.gz")[column].dropna())


def molecules(data):
    """Drug-like ones, the varied ones of PubChem and the NCI's screen, and very small ones."""
    smiles = structures(data, "moleculenet/HIV")
    smiles += structures(data, "pcqm4m/train") + structures(data, "pubchem_gap/train")
    smiles += structures(data, "corpus/moses_test", "SMILES")[::8]
    smiles += structures(data, "qm9/train")[:3000]
    smiles = np.unique(smiles)
    graphs = as_graphs(smiles, PRESET.featurisation, None)
    judged = [s for stem, _ in TABLES.values() for s in structures(data, f"moleculenet/{stem}")]
    judged = molecule_keys(as_graphs(judged, PRESET.featurisation, None))
    kept = (graphs.sizes > 0) & (graphs.sizes <= MAX_ATOMS)
    kept &= ~np.isin(molecule_keys(graphs), judged)
    return smiles[kept].tolist(), graphs[kept]


def described(smiles):
    """Standardised, with the tails cut so that no one molecule rules a column."""
    values = np.array([[f(mol) for f in DESCRIPTORS] for mol in map(Chem.MolFromSmiles, smiles)])
    values[~np.isfinite(values)] = np.nan
    values = values.clip(*np.nanpercentile(values, [0.05, 99.95], axis=0))
    values = values[:, np.nanstd(values, axis=0) > 0]
    return ((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)).clip(-6, 6)


def huber(task, outputs, log_spreads, values, bounds):
    """By absolute error, a network would learn that every rare group is absent."""
    return smooth_l1_loss(outputs, values, reduction="none", beta=0.5)


def main(data):
    smiles, graphs = molecules(data)
    values = described(smiles)
    targets = [Target(str(column)) for column in range(values.shape[1])]
    labels = Labels([t.name for t in targets], values, np.zeros(values.shape, np.int8))
    rows, held_out = Dataset.of(graphs, labels), np.arange(len(graphs)) % 100 == 0
    preset = replace(PRESET, config=replace(PRESET.config, noise=NOISE), batch_size=BATCH)
    with mock.patch.object(Supervised, "_losses", huber):
        member, record = fit_network(
            rows[~held_out], rows[held_out], targets, preset, epochs=EPOCHS
        )
    body = {
        name: tensor.half().cpu()
        for name, tensor in member.tensors().items()
        if not name.startswith(("head.", "spread."))
    }
    save_file(body, PRETRAINED)
    error = record["curve"][-1][-1]
    print(f"{len(rows):,} molecules, {len(targets)} descriptors, held-out MAE {error:.3f} SD")


if __name__ == "__main__":
    options = harness.parser(__doc__).parse_args()
    rdBase.DisableLog("rdApp.*")
    with threads.limit(None):
        main(options.data)
