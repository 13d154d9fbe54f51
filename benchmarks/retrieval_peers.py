"""What graphseer's rankers are compared with. Each gives the average precision of every query."""

from itertools import product

import numpy as np
import rustworkx
from scipy.special import softmax

from graphseer.graphs.build import to_edge_lists


def judge(judged, score):
    """`score(query, candidate rows)` ranks."""
    return np.array(
        [judged.average_precision(q, score(q, judged.candidates(q))) for q in range(len(judged))]
    )


def at_random(judged):
    rng = np.random.default_rng(0)
    return judge(judged, lambda query, rows: rng.random(len(rows)))


def to_rustworkx(graphs):
    converted = []
    for edge_list in to_edge_lists(graphs):
        converted.append(graph := rustworkx.PyGraph())
        graph.add_nodes_from(range(edge_list.num_nodes))
        graph.add_edges_from_no_data(list(map(tuple, edge_list.edges)))
    return converted


def noise_aware_matcher(judged, sigma, prior):
    """Scores every induced embedding by the true noise model, in four ways, by name.

    `prior` is the frequency of each label. For two nodes, the chance of equal labels is
    Σ P(l | x) P(l | x′); the likelihood ratio divides each term by the prior.
    """
    ours, theirs = (
        softmax(graphs.node_features / sigma**2 + np.log(prior), axis=1)
        for graphs in (judged.queries, judged.corpus)
    )
    corpus, found = to_rustworkx(judged.corpus), {}
    for q, query in enumerate(to_rustworkx(judged.queries)):
        n, rows = len(query), judged.candidates(q)
        mine = ours[judged.queries.node_ptr[q] :][:n]
        tables = {"chance": np.log(mine @ theirs.T), "ratio": np.log(mine / prior @ theirs.T)}
        scores = {key: np.full(len(rows), -np.inf) for key in product(("best", "sum"), tables)}
        for place, row in enumerate(rows):
            mappings = rustworkx.vf2_mapping(corpus[row], query, subgraph=True, id_order=False)
            if embeddings := [(*mapping.keys(), *mapping.values()) for mapping in mappings]:
                nodes, partners = np.hsplit(np.array(embeddings), 2)
                for name, table in tables.items():
                    logs = table[partners, judged.corpus.node_ptr[row] + nodes].sum(axis=1)
                    scores["best", name][place] = logs.max()
                    scores["sum", name][place] = np.logaddexp.reduce(logs)
        for key, values in scores.items():
            found.setdefault(" ".join(key), []).append(judged.average_precision(q, values))
    return {name: np.array(precisions) for name, precisions in found.items()}


def bm25(judged, k1, b, stopwords, per_article):
    """bm25s with Snowball stems. Word frequencies come from the candidates or the whole corpus."""
    import bm25s
    import Stemmer

    sentences, questions = (
        bm25s.tokenize(
            list(graphs.columns["text"]),
            stopwords=stopwords,
            stemmer=Stemmer.Stemmer("english"),
            return_ids=False,
            show_progress=False,
        )
        for graphs in (judged.corpus, judged.queries)
    )
    indexes = {}

    def score(query, rows):
        indexed = rows if per_article else np.arange(len(sentences))
        if (key := indexed.tobytes()) not in indexes:
            indexes[key] = bm25s.BM25(k1=k1, b=b)
            indexes[key].index([sentences[row] for row in indexed], show_progress=False)
        scores = indexes[key].get_scores(questions[query] or ["?"])
        return scores if per_article else scores[rows]

    return judge(judged, score)


def tuned_bm25(train, test):
    """With the settings that do best on the training questions."""
    grid = product((0.5, 0.9, 1.5), (0.2, 0.5, 0.75), ("en", "en_plus"), (True, False))
    best = max(grid, key=lambda settings: bm25(train, *settings).mean())
    return bm25(test, *best), best


def sentence_embeddings(judged):
    from graphseer.text.models import VECTORS, load_encoder

    rows = np.unique(np.concatenate([judged.candidates(q) for q in range(len(judged))]))
    sentences, questions = (
        load_encoder(VECTORS).encode(list(graphs.columns["text"]), normalize_embeddings=True)
        for graphs in (judged.corpus[rows], judged.queries)
    )
    return judge(judged, lambda q, own: sentences[np.searchsorted(rows, own)] @ questions[q])
