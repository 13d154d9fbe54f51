"""Dependency trees as undirected graphs: words labelled by lemma and tag, edges by relation."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from typing import Any, NamedTuple

from graphseer.graphs import Graphs
from graphseer.graphs.build import EdgeList, from_edge_lists, to_edge_lists

KIND = "text"
WORDS, HEADS = "_words", "_heads"  # text columns, with a tab between words


class Word(NamedTuple):
    form: str
    lemma: str
    upos: str
    head: int  # counted from 1; 0 for the root
    deprel: str


class Sentence(NamedTuple):
    words: list[Word]
    id: str | None
    columns: Mapping[str, str]
    where: str = ""


def from_sentences(
    sentences: Iterable[Sentence], settings: Mapping[str, Any] | None = None
) -> Graphs:
    return from_edge_lists(map(_tree, sentences), KIND, settings)


def to_sentences(graphs: Graphs) -> Iterator[Sentence]:
    for tree in to_edge_lists(graphs):
        deprels = tree.edge_labels["deprel"] if tree.edges else []
        relation = dict(zip(map(frozenset, tree.edges), deprels, strict=True))
        lemmas, tags = tree.node_labels["lemma"], tree.node_labels["upos"]
        heads = list(map(int, tree.columns[HEADS].split("\t")))
        words = [
            Word(
                form,
                lemmas[n],
                tags[n],
                heads[n],
                relation.get(frozenset((heads[n] - 1, n)), "root"),
            )
            for n, form in enumerate(tree.columns[WORDS].split("\t"))
        ]
        yield Sentence(words, tree.id, tree.columns)


def _tree(sentence: Sentence) -> EdgeList:
    forms, lemmas, tags, heads, deprels = list(zip(*sentence.words, strict=True)) or [()] * 5
    if "_" in lemmas:
        lemmas = tuple(f if lemma == "_" else lemma for f, lemma in zip(forms, lemmas, strict=True))
    return EdgeList(
        len(forms),
        [(head - 1, n) for n, head in enumerate(heads) if head],
        node_labels={"lemma": tuple(map(str.lower, lemmas)), "upos": tags},
        edge_labels={"deprel": tuple(compress(deprels, heads))},
        id=sentence.id,
        columns={
            "text": " ".join(forms),
            **sentence.columns,
            WORDS: "\t".join(forms),
            HEADS: "\t".join(map(str, heads)),
        },
        where=sentence.where,
    )
