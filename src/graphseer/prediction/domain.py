"""What kind of molecules a model was trained on, to warn when one is of another kind."""

from dataclasses import dataclass

import numpy as np

from graphseer.graphs import Graphs
from graphseer.graphs.ragged import owners
from graphseer.graphs.topology import components

RARE = 0.005  # a kind of molecule with a smaller share of the training set counts as unseen

# fmt: off
_SYMBOLS = (
    "H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se "
    "Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb "
    "Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu Am Cm "
    "Bk Cf Es Fm Md No Lr Rf Db Sg Bh Hs Mt Ds Rg Cn Nh Fl Mc Lv Ts Og other"
)
# fmt: on
_ELEMENTS = np.array(_SYMBOLS.split())


@dataclass(frozen=True)
class Domain:
    """Summaries only: nothing here reveals a training structure."""

    elements: list[str]
    max_atoms: int
    mixtures: bool
    ions: bool

    @classmethod
    def of(cls, graphs: Graphs) -> "Domain":
        elements = _ELEMENTS[np.unique(_column(graphs, "element"))].tolist()
        common = (bool(kind(graphs).mean() >= RARE) for kind in (_is_mixture, _is_ion))
        return cls(elements, int(graphs.sizes.max()), *common)

    def warnings(self, graphs: Graphs) -> dict[int, str]:
        """A note for each row that lies outside."""
        reasons: dict[int, list[str]] = {}
        codes = _column(graphs, "element")
        unseen = ~np.isin(_ELEMENTS, self.elements)[codes]
        for row in np.unique(owners(graphs.node_ptr)[unseen]).tolist():
            atoms = slice(*graphs.node_ptr[row : row + 2])
            symbols = _ELEMENTS[np.unique(codes[atoms][unseen[atoms]])]
            reasons[row] = [f"contains {', '.join(symbols)}"]
        for outside, reason in (
            (graphs.sizes > self.max_atoms, f"more than {self.max_atoms} atoms"),
            (not self.mixtures and _is_mixture(graphs), "a salt or mixture"),
            (not self.ions and _is_ion(graphs), "charged"),
        ):
            for row in np.flatnonzero(outside).tolist():
                reasons.setdefault(row, []).append(reason)
        return {row: f"unlike the training data: {', '.join(why)}" for row, why in reasons.items()}


def _column(graphs: Graphs, name: str) -> np.ndarray:
    return graphs.node_labels[:, list(graphs.schema.node_columns).index(name)]


def _per_molecule(graphs: Graphs, values: np.ndarray) -> np.ndarray:
    return np.bincount(owners(graphs.node_ptr), values, minlength=len(graphs))


def _is_mixture(graphs: Graphs) -> np.ndarray:
    roots = components(graphs.node_ptr[-1], *graphs.arcs())
    return _per_molecule(graphs, roots == np.arange(len(roots))) > 1


def _is_ion(graphs: Graphs) -> np.ndarray:
    return _per_molecule(graphs, _column(graphs, "charge") - 5.0) != 0
