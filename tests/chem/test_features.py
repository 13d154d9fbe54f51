import itertools
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from ogb.utils.mol import smiles2graph
from rdkit import Chem, RDConfig
from rdkit.Chem import AllChem, ChemicalFeatures, rdMolDescriptors

from graphseer.chem import atoms_and_bonds, columns
from graphseer.chem.columns import Featurisation
from graphseer.chem.features import Molecules
from graphseer.chem.featurise import featurise
from graphseer.errors import InputError
from graphseer.graphs.collection import ARRAYS
from graphseer.prediction.presets import get_preset
from tests.molecules import HARD, ORDINARY, SPELLINGS, UNREADABLE, respelled

SMILES = [s.strip() for kind, s in HARD.items() if kind != "named"] + ORDINARY[:40]
AS_WRITTEN = Featurisation(canonical=False)


def atom_column(graph, name):
    return graph.node_labels[:, list(graph.schema.node_columns).index(name)].tolist()


def arc_labels(graph):
    return dict(zip(zip(*graph.arcs(), strict=True), graph.edge_labels.tolist(), strict=True))


def environment(mol, atom, radius):
    inner, path = (
        Chem.FindAtomEnvironmentOfRadiusN(mol, r, atom, True, False) for r in (radius - 1, radius)
    )
    return Chem.PathToSubmol(mol, path).GetNumAtoms() if len(path) > len(inner) else 0


def test_ogb_features_equal_the_ogb_package():
    smiles = [s for s in SMILES if s != HARD["atropisomer"]]  # ogb raises on it
    ogb_only = Featurisation(tuple(columns.OGB_ATOMS), tuple(columns.OGB_BONDS), canonical=False)
    for text, graph in zip(smiles, featurise(smiles, ogb_only), strict=True):
        expected = smiles2graph(text)
        arcs = map(tuple, expected["edge_index"].T)
        assert graph.node_labels.tolist() == expected["node_feat"].tolist(), text
        assert arc_labels(graph) == dict(zip(arcs, expected["edge_feat"].tolist(), strict=True))


def test_the_binary_form_is_decoded_as_the_api_reports(monkeypatch):
    mols = [Chem.MolFromSmiles(s) for s in SMILES if s != HARD["too large to embed"]]
    with monkeypatch.context() as patch:
        patch.delattr(atoms_and_bonds, "_ask_atoms")  # all must take the quick way
        _, atoms, _, bonds = atoms_and_bonds.tabulate(mols)
    np.testing.assert_array_equal(atoms, np.vstack([atoms_and_bonds._ask_atoms(m) for m in mols]))
    np.testing.assert_array_equal(bonds, np.vstack([atoms_and_bonds._ask_bonds(m) for m in mols]))


def test_a_packed_molecule_has_the_features_of_the_whole_one():
    smiles = [s for s in SMILES if "@" not in s and "|" not in s] + ["c1ccncc1" + "CO" * 130]
    mols = [Chem.MolFromSmiles(s) for s in smiles]
    whole, packed = (
        Molecules(given).graphs(Featurisation())
        for given in (mols, list(map(atoms_and_bonds.Packed.of, mols)))
    )
    np.testing.assert_array_equal(packed.node_labels, whole.node_labels)
    np.testing.assert_array_equal(packed.edge_labels, whole.edge_labels)


def test_report_features_equal_rdkit():
    factory = ChemicalFeatures.BuildFeatureFactory(
        str(Path(RDConfig.RDDataDir, "BaseFeatures.fdef"))
    )
    table = Chem.GetPeriodicTable()
    smiles = [s for s in SMILES if len(s) < 60]
    for text, graph in zip(smiles, featurise(smiles, AS_WRITTEN), strict=True):
        mol = Chem.MolFromSmiles(text)
        atoms = list(mol.GetAtoms())
        numbers = [a.GetAtomicNum() for a in atoms]
        AllChem.ComputeGasteigerCharges(mol)
        charges = [a.GetDoubleProp("_GasteigerCharge") for a in atoms]
        centres = dict(Chem.FindMolChiralCenters(Chem.Mol(mol)))
        expected = {
            "degree": [a.GetDegree() for a in atoms],
            "total_valence": [a.GetTotalValence() for a in atoms],
            "implicit_valence": [a.GetNumImplicitHs() for a in atoms],
            "outer_electrons": [table.GetNOuterElecs(z) for z in numbers],
            "default_valence": [table.GetDefaultValence(z) % 10 for z in numbers],
            "vdw_radius": [
                sum(t < table.GetRvdw(z) for t in columns.VDW_RADIUS_BINS) for z in numbers
            ],
            "gasteiger": [
                sum(t < q for t in columns.GASTEIGER_BINS) if np.isfinite(q) else 34
                for q in charges
            ],
        }
        for family in ("Donor", "Acceptor"):
            found = factory.GetFeaturesForMol(mol, includeOnly=family)
            members = {i for feature in found for i in feature.GetAtomIds()}
            expected[family.lower()] = [int(i in members) for i in range(len(atoms))]
        for radius in columns.RADII:
            expected[f"environment_{radius}"] = [
                environment(mol, i, radius) for i in range(len(atoms))
            ]
        for name, values in expected.items():
            assert atom_column(graph, name) == values, (text, name)
        labelled = enumerate(atom_column(graph, "chiral_centre"))
        assert {i: " RS"[code] for i, code in labelled if code in (1, 2)} == centres, text


def test_ring_counts_equal_shortest_paths_around_each_angle():
    for graph in featurise([HARD["cubane"], "c1ccc2c(c1)CC1CC21", "C1CC2CC1C2CC"], AS_WRITTEN):
        network = nx.Graph(zip(*graph.arcs(), strict=True))
        for centre in network:
            rest = nx.restricted_view(network, [centre], [])
            angles = itertools.combinations(network[centre], 2)
            cycles = [
                nx.shortest_path_length(rest, *a) + 2 for a in angles if nx.has_path(rest, *a)
            ]
            for size in columns.RING_SIZES:
                assert atom_column(graph, f"rings_{size}")[centre] == min(3, cycles.count(size))


def test_conjugated_systems_are_counted_apart():
    graph = featurise(["C=CC=CCC#N"], AS_WRITTEN)
    assert [code + 1 for code in atom_column(graph, "system_size")] == [4, 4, 4, 4, 1, 2, 2]


@pytest.mark.parametrize(
    "featurisation", [get_preset("expc").featurisation, Featurisation(conformers="fast")]
)
def test_spelling_changes_no_array(featurisation):
    shuffled = [
        [s, respelled(s, 0), respelled(s, 1)] for s in SMILES if len(s) < 60 and "|" not in s
    ]
    for spellings in SPELLINGS + shuffled:
        first, *others = featurise(spellings, featurisation)
        for other, name in itertools.product(others, ARRAYS):
            np.testing.assert_array_equal(getattr(other, name), getattr(first, name), spellings[0])


def test_mirror_images_differ():
    left, right = featurise(["C[C@H](N)O", "C[C@@H](N)O"], get_preset("expc").featurisation)
    assert left.node_labels.tolist() != right.node_labels.tolist()


def test_selecting_columns_equals_asking_for_them():
    narrow = get_preset("expc").featurisation
    selected, direct = narrow.select(featurise(SMILES, Featurisation())), featurise(SMILES, narrow)
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(selected, name), getattr(direct, name))
    with pytest.raises(InputError, match="lack the features"):
        Featurisation().select(direct)


def test_unreadable_smiles_keep_their_place_and_say_why():
    graphs = featurise([*UNREADABLE, "C Cl"], Featurisation())
    assert graphs.sizes.tolist() == [0] * len(UNREADABLE) + [1]
    for error, reason in zip(graphs.columns["error"], UNREADABLE.values(), strict=False):
        assert reason in error
    assert "read as C;" in graphs.columns["note"][-1]


def test_remembered_contributions_equal_those_of_each_molecule():
    tricky = ["[2H]OC=C", "[2H]OCC", "[2H]OC(C)=O", "O=C(C)N", "O=C(N)N", "O=Cc1ccccc1", "O=CC"]
    smiles = [*SMILES, *tricky, "C1CN1", "CNC", "C1CO1", "COC", "CC(=O)[O-]", "C=C[O-]"]
    graphs = featurise(smiles, Featurisation(tuple(columns.CONTRIBUTIONS), canonical=False))
    lowest, step = np.array(list(columns.CONTRIBUTIONS.values())).T
    for text, graph in zip(smiles, graphs, strict=True):
        mol = Chem.MolFromSmiles(text)
        crippen = rdMolDescriptors._CalcCrippenContribs(mol)
        expected = np.c_[crippen, rdMolDescriptors._CalcTPSAContribs(mol)]
        assert (abs(lowest + step * graph.node_labels - expected) <= 0.51 * step).all(), text
