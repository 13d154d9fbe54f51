"""A trained model: predicting with it, and storing it as tensors and JSON."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save

from graphseer.chem.columns import Featurisation
from graphseer.graphs import Graphs
from graphseer.prediction.batches import by_size
from graphseer.prediction.domain import Domain
from graphseer.prediction.manifest import BUNDLED, MODEL
from graphseer.prediction.networks.committee import NETWORKS, Committee
from graphseer.prediction.predictions import Predictions
from graphseer.prediction.targets import Target
from graphseer.training.devices import choose_device, compute_dtype
from graphseer.training.loop import seeded

WEIGHTS = "weights.safetensors"
# A CPU is fastest when a layer's rows stay in its cache; a GPU, when it is kept full.
BATCH_ATOMS = {"cpu": 4096, "cuda": 32768}


@dataclass
class Model:
    network: Committee
    featurisation: Featurisation
    targets: list[Target]
    domain: Domain
    # For each target, the 90% interval's half-width in units of the network's spread.
    interval_factors: list[float | None]
    training: Mapping[str, Any] = field(default_factory=dict)  # a record; predictions ignore it
    precision: str = "auto"

    @classmethod
    def load(
        cls, path: str | Path | None = None, device: str = "auto", precision: str = "auto"
    ) -> "Model":
        """A model folder or, by default, the bundled model of the HOMO-LUMO gap."""
        folder, place = Path(path or BUNDLED), choose_device(device)
        with MODEL.reading(folder) as manifest, seeded(0):
            featurisation = Featurisation.from_json(manifest["featurisation"])
            targets = [Target(**target) for target in manifest["targets"]]
            config = NETWORKS[manifest["network"]][0](**manifest["config"])
            network = Committee(config, manifest["members"], featurisation, len(targets))
            network.load_state_dict(load_file(folder / WEIGHTS))
            domain, factors = Domain(**manifest["domain"]), manifest["interval_factors"]
            record = manifest["training"]
        network.to(place).eval()
        return cls(network, featurisation, targets, domain, factors, record, precision)

    def save(self, path: str | Path) -> None:
        manifest = {
            "network": self.network.kind,
            "members": len(self.network),
            "config": asdict(self.network.config),
            "featurisation": self.featurisation.to_json(),
            "targets": [asdict(target) for target in self.targets],
            "interval_factors": self.interval_factors,
            "domain": asdict(self.domain),
            "training": self.training,
        }
        with MODEL.writing(Path(path), manifest) as folder:
            (folder / WEIGHTS).write_bytes(save(self.network.state_dict()))

    def predict(self, graphs: Graphs) -> Predictions:
        """Predict featurised molecules. `graphseer.predict` also takes SMILES."""
        graphs = self.featurisation.select(graphs)
        return self.predictions(graphs, *self.estimate(graphs))

    def predictions(self, graphs: Graphs, values: np.ndarray, spreads: np.ndarray) -> Predictions:
        """Add intervals and notes to what `estimate` gave."""
        margins = spreads * np.array(self.interval_factors, float)
        notes, errors = (list(graphs.columns.get(c, [""] * len(graphs))) for c in ("note", "error"))
        for row, warning in self.domain.warnings(graphs).items():
            notes[row] = "; ".join(filter(None, (notes[row], warning)))
        return Predictions(self.targets, values, values - margins, values + margins, notes, errors)

    @torch.no_grad()
    def estimate(self, graphs: Graphs) -> tuple[np.ndarray, np.ndarray]:
        """Values and their spreads [rows, targets], in the targets' units."""
        device = next(self.network.parameters()).device
        dtype = compute_dtype(device, self.precision)
        outputs = np.full((2, len(graphs), len(self.targets)), np.nan)
        readable = np.flatnonzero(graphs.sizes)
        for rows in by_size(self.network.rows(graphs), readable, BATCH_ATOMS[device.type]):
            outputs[:, rows] = self.network(graphs[rows], dtype).cpu().numpy()
        raw, spreads = outputs
        yes_no, means, scales = zip(
            *((t.yes_no, t.mean, t.scale) for t in self.targets), strict=True
        )
        values = np.where(yes_no, 0.5 + 0.5 * np.tanh(raw / 2), raw * scales + means)
        return values, spreads * scales
