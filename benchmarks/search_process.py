"""Whole `index`, `search` and `train-ranker` processes on drug-like molecules."""

import csv
import gzip
import tempfile
from itertools import islice
from pathlib import Path

from rdkit import Chem

from benchmarks import harness
from graphseer.formats.trec import write_qrels

COMMON, ABSENT = "O=C(N)c1ccncc1", "CC(C)Cc1ccc(C(C)C(=O)O)cc1"
FRAGMENTS = ["c1ccncc1", "NS(=O)=O", "C1CCNCC1", "c1ccsc1", "FC(F)F", "C1COCCN1", "c1ccoc1"]


def write_smiles(path, smiles):
    path.write_text("\n".join(["smiles", *smiles]))
    return path


def train(folder, smiles):
    """A ranker for molecules, from which of 500 hold each fragment."""
    mols = list(map(Chem.MolFromSmiles, smiles[:500]))
    qrels = {
        str(q): {str(row): 1 for row, mol in enumerate(mols) if mol.HasSubstructMatch(pattern)}
        for q, pattern in enumerate(map(Chem.MolFromSmiles, FRAGMENTS))
    }
    write_qrels(folder / "qrels", qrels)
    return [
        *("train-ranker", "--arch", "gxnet", "--qrels", folder / "qrels", "-o", folder / "ranker"),
        *("--corpus", write_smiles(folder / "few.csv", smiles[:500])),
        *("--queries", write_smiles(folder / "fragments.csv", FRAGMENTS), "--time-limit", 6),
    ]


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--molecules", type=int, default=176_074)
    options = parser.parse_args()
    with gzip.open(options.data / "corpus/moses_test.csv.gz", "rt") as text:
        smiles = [row["SMILES"] for row in islice(csv.DictReader(text), options.molecules)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        library = write_smiles(folder / "all.csv", smiles)
        search = ["search", "--index", folder / "index", "--query"]
        commands = {
            "`index`": ["index", "-i", library, "-o", folder / "index"],
            "`train-ranker --time-limit 6`, 500 molecules": train(folder, smiles),
            "`similar`": [*search, ABSENT, "--ranker", "similar"],
            "`contains`, ten exact hits": [*search, COMMON],
            "`contains`, near misses only": [*search, ABSENT],
            "the same on one thread": [*search, ABSENT, "--threads", 1],
            "guided match, trained": [*search, ABSENT, "--ranker", folder / "ranker"],
        }
        harness.print_header(f"{len(smiles):,} molecules", "Seconds", "Peak MB")
        for title, arguments in commands.items():
            run = harness.run([harness.GRAPHSEER, *arguments], len(harness.CORES))
            harness.print_row(title, f"{run.seconds:.1f}", f"{run.megabytes:.0f}")
