import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import floyd_warshall
from sklearn.model_selection import train_test_split

from graphseer.chem.columns import Featurisation
from graphseer.chem.featurise import featurise
from graphseer.formats.folders import load_graphs, save_graphs
from graphseer.graphs import Graphs
from graphseer.graphs.collection import ARRAYS
from graphseer.graphs.paths import UNREACHABLE, hop_distances

SMILES = np.array(["CCO", "é", "c1ccccc1", "[Na+].[Cl-]", "C#N"])


def made(smiles):
    return featurise(list(smiles), Featurisation(conformers="fast"))


def assert_same(a, b):
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))
    assert list(a.columns["error"]) == list(b.columns["error"])


@pytest.mark.parametrize("key", [slice(1, None, 2), [4, 0, 0, -3], SMILES != "CCO", []])
def test_indexing_equals_making_those_graphs(key):
    assert_same(made(SMILES)[key], made(SMILES[key]))


def test_joining_saving_and_loading(tmp_path):
    save_graphs(Graphs.concat([made(SMILES[:2]), made(SMILES[2:])]), tmp_path / "graphs")
    loaded = load_graphs(tmp_path / "graphs")
    assert_same(loaded, made(SMILES))
    assert loaded.schema == made(SMILES).schema


def test_scikit_learn_splits_it_like_an_array():
    graphs, _, smiles, _ = train_test_split(made(SMILES), SMILES, random_state=0)
    assert_same(graphs, made(smiles))


def test_it_is_immutable():
    with pytest.raises(ValueError, match="read-only"):
        made(SMILES).neighbors[0] = 1


@pytest.mark.parametrize("density", [0.0, 0.05, 0.2])
def test_hop_distances_match_floyd_warshall(density):
    adjacency = csr_array(np.random.default_rng(0).random((30, 30)) < density)
    expected = np.nan_to_num(floyd_warshall(adjacency, unweighted=True), posinf=UNREACHABLE)
    np.testing.assert_array_equal(hop_distances(adjacency.indptr, adjacency.indices), expected)
