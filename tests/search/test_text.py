"""The text extra, with tiny models made on the spot."""

import json

import numpy as np
import pytest

import graphseer as gs
from graphseer.formats.read import read_queries
from graphseer.search.tasks.squad import squad_task
from graphseer.text import models
from graphseer.text.trees import to_sentences

WORDS = ["dogs", "cats", "bark", "sleep", "who", "play", "##ing", ".", "?"]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    pytest.importorskip("sentence_transformers")
    import transformers

    folder = tmp_path_factory.mktemp("encoder")
    vocabulary = {
        w: n for n, w in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])
    }
    transformers.BertTokenizer(vocab=vocabulary, model_max_length=16).save_pretrained(folder)
    sizes = {
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "intermediate_size": 8,
    }
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), max_position_embeddings=16, **sizes
    )
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def trained_parser(tmp_path_factory):
    """Learns that in `noun verb .` the verb is the head."""
    spacy = pytest.importorskip("spacy")
    spacy.util.fix_random_seed(0)
    pipeline = spacy.blank("en")
    pipeline.add_pipe("parser", config={"min_action_freq": 1})
    tree = {"heads": [1, 1, 1, 4, 4, 4], "deps": ["nsubj", "ROOT", "punct"] * 2}
    texts = ["Dogs bark. Cats sleep.", "Cats play. Dogs sleep.", "Who bark? Who sleep?"]
    examples = [spacy.training.Example.from_dict(pipeline.make_doc(text), tree) for text in texts]
    optimizer = pipeline.initialize(lambda: examples)
    for _ in range(25):
        pipeline.update(examples, sgd=optimizer)
    pipeline.to_disk(folder := tmp_path_factory.mktemp("parser"))
    return str(folder)


@pytest.fixture
def parser(trained_parser, monkeypatch):
    monkeypatch.setenv(models.PARSER_VARIABLE, trained_parser)


def test_a_query_is_featurised_as_its_corpus_was(tmp_path, parser, encoder):
    (tmp_path / "a.csv").write_text("id,text,topic\nx,Dogs  bark.,pets\ny,Cats sleep.,naps\n")
    graphs = gs.read(tmp_path / "a.csv", vectors=encoder)
    assert list(graphs.ids) == ["x", "y"] and list(graphs.columns["topic"]) == ["pets", "naps"]
    words = next(to_sentences(graphs)).words
    assert [(w.lemma, w.head) for w in words] == [("dogs", 2), ("bark", 0), (".", 2)]
    query = read_queries(["Cats sleep."], graphs.schema)
    np.testing.assert_allclose(query.node_features, graphs[1].node_features, atol=1e-5)


def test_word_vectors_pool_the_pieces_of_each_word(tmp_path, encoder):
    def conllu(words):
        return (
            "".join(f"{n}\t{w}\t_\tX\t_\t_\t0\troot\t_\t_\n" for n, w in enumerate(words, 1)) + "\n"
        )

    (tmp_path / "a.conllu").write_text(conllu(["dogs", "playing", "."]) + conllu(["cats"] * 40))
    graphs = gs.read(tmp_path / "a.conllu", vectors=encoder)
    pieces = models.load_encoder(encoder).encode("dogs playing .", output_value="token_embeddings")
    expected = (pieces[2] + pieces[3]).numpy()
    np.testing.assert_allclose(
        graphs.node_features[1], expected / np.linalg.norm(expected), atol=1e-5
    )
    # The long sentence exceeds the model's window, and still every word has a vector.
    np.testing.assert_allclose(np.linalg.norm(graphs.node_features, axis=1), [1] * 43, atol=1e-5)


def test_squad_from_its_json(tmp_path, parser):
    def article(title):
        asked = {
            "id": title,
            "question": "Who sleep?",
            "answers": [{"text": "Cats", "answer_start": 11}],
        }
        impossible = {"id": f"no-{title}", "question": "Who bark?", "answers": []}
        return {
            "title": title,
            "paragraphs": [{"context": "Dogs bark. Cats sleep.", "qas": [asked, impossible]}],
        }

    (tmp_path / "squad.json").write_text(json.dumps({"data": [article("a"), article("b")]}))
    task = squad_task(tmp_path / "squad.json")
    assert task.qrels == {t: {f"{t}-p0-s0": 0, f"{t}-p0-s1": 1} for t in "ab"}
    assert task.held_out.tolist() == [False, True]


def test_a_missing_parser_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv(models.PARSER_VARIABLE, str(tmp_path / "none"))
    (tmp_path / "a.txt").write_text("The dogs bark loudly.\n")
    with pytest.raises(gs.InputError, match=r"spacy download|\[text\]"):
        gs.read(tmp_path / "a.txt")
