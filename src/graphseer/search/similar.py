"""The `similar` ranker: Tanimoto on Morgan bits for molecules, the WL kernel for other graphs."""

from functools import partial

import numba
import numpy as np

from graphseer.formats.records import map_chunks
from graphseer.graphs import Graphs
from graphseer.search.ranker import Ranker, Scorer, get_ranker

# Indexes store these fingerprints, and record the two settings.
MORGAN = {"radius": 2, "bits": 2048}
CHUNK = 2_000


class Similar(Ranker):
    def bind(self, corpus: Graphs) -> Scorer:
        if corpus.schema.kind == "molecule":
            return Tanimoto(fingerprints(corpus))
        return get_ranker("wl").bind(corpus)


class Tanimoto(Scorer):
    def __init__(self, words: np.ndarray) -> None:
        self.words = words
        self.counts = np.bitwise_count(words).sum(axis=1, dtype=np.int32)

    def scores(self, query: Graphs, rows: np.ndarray) -> np.ndarray:
        [ours] = fingerprints(query)
        common = np.empty(len(rows), np.int32)
        for start in range(0, len(rows), CHUNK):  # pieces that stay in the cache
            theirs = self.words.take(rows[start : start + CHUNK], axis=0)
            common[start : start + CHUNK] = np.bitwise_count(theirs & ours).sum(1, dtype=np.uint16)
        return common / np.maximum(
            self.counts[rows] + int(np.bitwise_count(ours).sum()) - common, 1
        )


def fingerprints(molecules: Graphs) -> np.ndarray:
    """uint64 [G, words], on as many processes as the thread budget allows."""
    from graphseer.chem.fingerprints import morgan_words

    encode = partial(morgan_words, radius=MORGAN["radius"], bits=MORGAN["bits"])
    smiles = list(molecules.columns["smiles"])
    return np.concatenate(map_chunks(encode, smiles, numba.get_num_threads()))
