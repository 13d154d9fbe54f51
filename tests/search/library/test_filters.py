import json
import shutil
from pathlib import Path

import pytest

import graphseer as gs
from graphseer.search.library.folder import open_catalog

ROWS = """id,smiles,gap,IC50 (<1 uM),vendor
a,CCO,2,>10,acme
b,CCN,2.5,0.5,R and D
c,CCS,3.0,<0.1,
007,CCCl,-1e-1,n/a,acme
e,CCBr,,10,Acme
"""


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filters")
    (folder / "in.csv").write_text(ROWS + "gone,CCI,2.5,1,acme\n")
    index = gs.Index.build(folder / "in.csv", folder / "index")
    index.remove("gone")
    return index


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("2 <= gap <= 3", "a b c"),
        ("2<gap<3", "b"),
        ("3 > GAP", "a b 007"),
        ("gap=2..2.5", "a b"),
        ("gap ≥ 2,5", "b c"),
        ("gap == 3", "c"),
        ("gap between -.5 and 2,5 and vendor = acme", "a 007"),
        ("gap != n/a", "a b c 007 e"),
        ("vendor = 3M", ""),
        ("vendor = 'R or D'", ""),
        ("smiles = C=O", ""),
        ("IC50 (<1 uM) = >10", "a"),
        ("gap =", "e"),
        ("gap > 99", ""),
        (["gap > 0", "vendor = acme"], "a"),
        ("gap < 0 and vendor = 'acme'", "007"),
        ("vendor = R and D", "b"),
        ("vendor != acme", "b c e"),
        ("id = 7", ""),
        ("IC50 (<1 uM) > 10", "a"),
        ("IC50 (<1 uM) > 0", "a b e"),
        ("IC50 (<1 uM) < 20", "b c e"),
    ],
)
def test_filters_choose_the_rows(index, where, ids):
    for options in ({}, {"exact": True}, {"ranker": "similar"}, {"ranker": "wl"}):
        assert set(index.search("CC", where=where, **options).ids) == set(ids.split())


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("homo < 3", "The columns are: id, smiles, gap"),
        ("gap", "no condition"),
        ("gap < three", "needs a number"),
        ("gap < 1,200", "needs a number"),
        ("vendor < 3", "holds no numbers"),
        *((f"gap {slip}", "needs a number") for slip in ("=> 2", "= 2-3", "= 2...3", "= 2..")),
        ("gap != 3 eV", "needs a number"),
        ("vendor = acme or vendor = Acme", "Only 'and' joins"),
        ("vendor = acme, gap < 3", "Only 'and' joins"),
        ("vendor != acme and gapp < 3", "the columns are: id, smiles, gap"),
    ],
)
def test_a_bad_filter_is_explained(index, where, message):
    with pytest.raises(gs.InputError, match=message):
        index.search("CC", where=where)


def test_decimal_commas_are_read_and_doubtful_ones_refused(graphseer):
    Path("a.csv").write_text("smiles;gap\nCCO;2,125\nCCN;3,500\n")
    Path("b.csv").write_text('smiles,gap\nCCO,"2,125"\nCCN,3\n')
    search = "search", "--index", "i", "--query", "CC", "--where", "gap < 3"
    graphseer("index", "-i", "a.csv", "-o", "i")
    assert [row["smiles"] for row in graphseer(*search).rows] == ["CCO"]
    graphseer("index", "-i", "b.csv", "-o", "i")
    assert "'2,125' (id '0') may have" in graphseer(*search, status=1).stderr


def test_each_file_keeps_its_own_decimal_mark(graphseer):
    Path("a.csv").write_text("id;smiles;mass\na;CCO;2,125\nb;CCN;7,5\n")
    Path("b.csv").write_text('id,smiles,mass\nc,CCO,"1,250"\nd,CCN,"2,000.5"\n')
    Path("c.csv").write_text("id,smiles,mass\ne,CCC,inactive\n")
    graphseer("index", "-i", "a.csv", "-o", "i")
    for step in (["--add", "-i", "b.csv"], ["--add", "-i", "c.csv"], ["--compact"]):
        graphseer("index", "-o", "i", *step)
        index = gs.Index.load("i")
        assert index.search("CC", where="mass < 8").ids == ["a", "b"]
        assert index.search("CC", where="mass = 1250").ids == ["c"]


def test_the_decimal_mark_of_format_2_serves_all_its_files(tmp_path):
    path = shutil.copytree(Path(__file__).parent / "stored/molecules-v2", tmp_path / "i")
    manifest = json.loads((path / "graphseer.json").read_text())
    (path / "graphseer.json").write_text(json.dumps(manifest | {"decimal_comma": True}))
    gs.Index.load(path).add(["CCBr"])
    assert [source.decimal_comma for source in open_catalog(path).sources] == [True, None]


def test_predictions_can_be_searched(graphseer):
    Path("p.csv").write_text(
        "smiles,pred_homolumogap,note,error\nc1ccccc1,6.8,,\nC(,,,not a valid SMILES\n"
        "c1ccc2cc3cc4ccccc4cc3cc2c1,2.8,,\nCC(=O)C(C)=O,2.9,,\n"
    )
    graphseer("index", "-i", "p.csv", "-o", "i")
    where = "--where", "2 <= pred_homolumogap <= 3"
    [row] = graphseer("search", "--index", "i", "--query", "c1ccccc1", "--exact", *where).rows
    assert (row["id"], row["pred_homolumogap"], row["error"]) == ("2", "2.8", "")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.smarts", "# groups\n[N,O]C hetero\n\n[SH] thiol\n"),
        ("q.txt", "[N,O]C\thetero\r\n[SH]\tthiol\r\n"),
        ("q.csv", 'id,SMARTS\nhetero,"[N,O]C"\nthiol,[SH]\n'),
    ],
)
def test_smarts_come_from_files_too(graphseer, index, name, text):
    Path(name).write_text(text)
    rows = graphseer("search", "--index", index.path, "--queries", name, "--smarts").rows
    assert [(r["query"], r["id"], r["match"]) for r in rows] == [
        ("hetero", "a", "0=2 1=1"),
        ("hetero", "b", "0=2 1=1"),
        ("thiol", "c", "0=2"),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--smarts", "[C"], "can't be read as SMARTS"),
        (["--smarts", "C", "--ranker", "similar"], "Only the ranker contains"),
        (["--query", "C", "--exact", "--ranker", "wl"], "Only the ranker contains"),
    ],
)
def test_exact_search_is_for_contains(graphseer, index, arguments, message):
    assert message in graphseer("search", "--index", index.path, *arguments, status=1).stderr
