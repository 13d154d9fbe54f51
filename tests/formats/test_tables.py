import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet
from rdkit import Chem
from rdkit.Chem import AllChem

from graphseer.errors import InputError
from graphseer.formats.molecules import open_molecules
from graphseer.formats.numbers import read_measurements
from graphseer.formats.writers import open_writer

CLEAN = "id,smiles,logS µM\n007,C#N,1.5\n008,F/C=C\\Cl,-2\n"
ROWS = [["007", "C#N", "1.5"], ["008", "F/C=C\\Cl", "-2"]]


def read(path, content=None):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with open_molecules(path) as table:
        table.rows = list(table.rows)
    table.values = [row.values for row in table.rows]
    return table


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n,,\n\n"),
        "Screen 4: SMILES, solubility\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")),
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, content):
    table = read(tmp_path / "t.csv", content)
    assert (table.columns, table.structure) == (["id", "smiles", "logS µM"], 1)
    assert table.values == ROWS


@pytest.mark.parametrize(
    ("content", "columns", "smiles"),
    [
        ("C#N\nCCO\n", ["smiles"], ["C#N", "CCO"]),
        ("C1CC\nCCO\n", ["smiles"], ["C1CC", "CCO"]),
        ("SMILES\nCCO ethanol\n", ["SMILES"], ["CCO ethanol"]),
        ("a1,N,CCO\na2,N,CCN\n", ["column_1", "column_2", "smiles"], ["CCO", "CCN"]),
        ("name,mol\nethanol,CCO\n", ["name", "mol"], ["CCO"]),
        ("smiles_ok,Drug SMILES\n1,CCO\n", ["smiles_ok", "Drug SMILES"], ["CCO"]),
        ("id,Drug SMILES\na b, CCO\n", ["id", "Drug SMILES"], [" CCO"]),
        ("CHCl3,a\nCCO,b\n", ["smiles", "column_2"], ["CHCl3", "CCO"]),
        ('"smiles" "y"\n"CCO" 1\n', ["smiles", "y"], ["CCO"]),
        ("# of id,smiles,y\nid,smiles\n1,CCO\n", ["id", "smiles"], ["CCO"]),
        (",smiles\n1,CCO\nid,smiles\n2,CC\n", ["column_1", "smiles"], ["CCO", "smiles", "CC"]),
        ('smiles,note\nCCO,"a\nb, c"\n', ["smiles", "note"], ["CCO"]),
        ("CCO 1.5\nCCN 2.5\n", ["smiles", "column_2"], ["CCO", "CCN"]),
    ],
)
def test_the_smiles_column_is_found(tmp_path, content, columns, smiles):
    table = read(tmp_path / "t.txt", content)
    assert table.columns == columns
    assert [values[table.structure] for values in table.values] == smiles


def test_an_accent_deep_in_a_large_gzipped_file(tmp_path):
    content = "smiles,name\n" + "CCO,plain\n" * 30_000 + "CCN,éthylamine\n"
    assert (
        read(tmp_path / "t.csv.gz", gzip.compress(content.encode())).values[-1][1] == "éthylamine"
    )


def test_ragged_rows_lose_no_text_and_keep_their_line(tmp_path):
    table = read(tmp_path / "t.csv", "smiles,name\n\nCCO\nOCCO,1,2-diol\nCC,x,\n")
    rows = table.rows
    assert table.short_lines == [3]
    assert [(row.line, row.values) for row in rows] == [
        (3, ["CCO", ""]),
        (4, ["OCCO", "1,2-diol"]),
        (5, ["CC", "x"]),
    ]
    assert [bool(row.problem) for row in rows] == [False, True, False]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", 'smiles,name\nCCO,"open\nCCN,b\n', "line 2: a quotation mark"),
        ("t.csv", 'smiles,a,y\nCCO,",1\nCCN,",2\nCC,b,3\n', "line 2: a quotation mark"),
        ("t.csv", "solvent_smiles,solute_smiles\nO,CCO\n", "several SMILES columns"),
        ("t.csv", "", "is empty"),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "can't be read"),
        ("t.parquet", CLEAN, "as Parquet"),
        ("t.xlsx", CLEAN, "not a whole workbook"),
    ],
)
def test_broken_files_name_their_fault(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, content)


def test_smi_files(tmp_path):
    table = read(tmp_path / "t.smi", "# made today\nCCO ethyl alcohol\n\nC[CH2] |^1:1|\t7\nCC\n")
    assert table.values == [["CCO", "ethyl alcohol"], ["C[CH2] |^1:1|", "7"], ["CC", ""]]
    assert read(tmp_path / "t.smi", "SMILES Name\nCCO a\n").columns == ["SMILES", "Name"]


@pytest.mark.parametrize(
    ("content", "smiles"),
    [
        ("007\tCCO\n008\tCCN\n", ["CCO", "CCN"]),
        ("CCO,ethanol\nCCN,ethylamine\n", ["CCO", "CCN"]),
        ("007;CCO;1,5\n008;CCN;2,5\n", ["CCO", "CCN"]),
        ("C1CC\tCO\nCCN\tb\n", ["C1CC", "CCN"]),
        ("C1CC vitamin C\n", ["C1CC"]),
    ],
)
def test_columns_pasted_as_smi(tmp_path, content, smiles):
    table = read(tmp_path / "t.smi", content)
    assert [row[table.structure] for row in table.values] == smiles


def test_a_workbook_keeps_the_zeros_that_it_shows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "smiles", "count"], [7, "CCO", 7]):
        book.active.append(row)
    book.active["A2"].number_format, book.active["C2"].number_format = "000", "0"
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx").values == [["007", "CCO", 7]]


@pytest.mark.parametrize("v3000", [False, True])
def test_sdf_keeps_stereo_fields_and_broken_records(tmp_path, v3000):
    molfile = Chem.MolToMolBlock(Chem.MolFromSmiles("C[C@H](N)O"), forceV3000=v3000)
    content = (
        f"first{molfile}> <y>\n1.5\n\n$$$$\nrubbish\n$$$$\n{molfile}>  <late> (3)\na\nb\n\n$$$$\n"
    )
    table = read(tmp_path / "t.sdf", content.replace("\n", "\r\n"))
    assert table.columns == ["smiles", "title", "y", "late"]
    assert [table.values[0][1:], table.values[2][1:]] == [["first", "1.5", ""], ["", "", "a\nb"]]
    assert Chem.CanonSmiles(table.values[2][0]) == Chem.CanonSmiles("C[C@H](N)O")
    assert [row.problem for row in table.rows] == ["", "not a valid molfile", ""]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.parquet", "t.xlsx"])
def test_written_tables_read_back(tmp_path, name):
    rows = [["=1+1", "C#N"], ['a,"b"\nc', "F/C=C\\Cl"], ["007", "CC"]]
    with open_writer(tmp_path / name, ["text", "smiles"]) as writer:
        writer.write(rows[:1])
        writer.write(rows[1:])
    assert read(tmp_path / name).values == rows


def test_workbook_text_is_no_formula(tmp_path):
    with open_writer(tmp_path / "t.xlsx", ["=a"]) as writer:
        writer.write([["=HYPERLINK(1)"], [2.5]])
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [cell.data_type for cell in cells] == ["s", "s", "n"]


def test_predicting_keeps_parquet_types_and_writes_sdf(graphseer):
    original = pa.table({"n": pa.array([None, 2], pa.int16()), "smiles": ["?", "CCO"]})
    parquet.write_table(original, "in.parquet")
    graphseer("predict", "-i", "in.parquet", "-o", "out.parquet")
    written = parquet.read_table("out.parquet")
    assert written.select(["n", "smiles"]) == original
    graphseer("predict", "-i", "in.parquet", "-o", "out.sdf")
    _, ethanol = Chem.SDMolSupplier("out.sdf")
    assert ethanol.GetDoubleProp("pred_homolumogap") == written["pred_homolumogap"][1].as_py()


@pytest.mark.parametrize(
    ("cells", "decimal_comma", "values"),
    [
        (
            ["1.5", " −2e-1 ", "", "N/A", 3, ".5", "1.234"],
            None,
            [1.5, -0.2, None, None, 3, 0.5, 1.234],
        ),
        (["1,5", "1,234", "1.234,5"], None, [1.5, 1.234, 1234.5]),
        (["1,234", "2,000.5", "1 000.5"], None, [1234, 2000.5, 1000.5]),
        (["5.123", "6.480", "7,25"], None, [5.123, 6.48, 7.25]),
        (["5.123", "6"], True, [5.123, 6]),
        (["1,234", "2"], True, [1.234, 2]),
        (["Yes", "no", True, "0"], None, [1, 0, 1, 0]),
        (["5.5", "inactive", "inf", "1e999", "1-2"], None, [5.5, None, None, None, None]),
    ],
)
def test_numbers(cells, decimal_comma, values):
    found = read_measurements(cells, decimal_comma).values
    np.testing.assert_array_equal(found, np.array(values, float))


def test_bounds_and_ambiguous_commas():
    assert read_measurements([">5", "≤ 1", "2"]).bounds.tolist() == [1, -1, 0]
    assert read_measurements(["1,234", "7"]).ambiguous == [0]
    assert read_measurements(["7,250", "6.5"]).ambiguous == [0]
    assert read_measurements(["1.200", "850"], decimal_comma=True).ambiguous == [0]


def test_predicting_sdf_to_sdf_keeps_coordinates_and_hydrogens(graphseer):
    mol = Chem.AddHs(Chem.MolFromSmiles("C[C@H](N)O"))
    AllChem.EmbedMolecule(mol, randomSeed=0)
    molfile = Chem.MolToMolBlock(mol)
    Path("in.sdf").write_text(f"{molfile}$$$$\n")
    graphseer("featurize", "-i", "in.sdf", "-o", "features", "--conformers", "none")
    for source in ("in.sdf", "features"):
        graphseer("predict", "-i", source, "-o", "out.sdf")
        assert Path("out.sdf").read_text().startswith(molfile)


def test_a_workbook_column_of_mixed_types_reaches_parquet_whole(graphseer):
    book = openpyxl.Workbook()
    for row in [["smiles", "y"], *[["C", 1]] * 1000, ["C", 2.7], ["C", ">10"], ["C"]]:
        book.active.append(row)
    book.save("in.xlsx")
    graphseer("predict", "-i", "in.xlsx", "-o", "out.parquet")
    assert parquet.read_table("out.parquet")["y"].to_pylist()[-4:] == ["1", "2.7", ">10", None]


@pytest.mark.parametrize(
    "content",
    ["# my list\nCCO,ethanol\nCCN,amine\n", "CCO,ethanol\nCCN,amine\nCCC\n", "N\tCCO\nO2\tCCN\n"],
)
def test_one_odd_line_does_not_hide_the_columns_of_a_smiles_file(tmp_path, content):
    table = read(tmp_path / "t.smi", content)
    assert [row.values[table.structure] for row in table.rows][:2] == ["CCO", "CCN"]
