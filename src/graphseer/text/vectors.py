"""Word vectors as node features."""

from dataclasses import replace

import numpy as np

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.graphs.ragged import offsets
from graphseer.text.models import VECTORS, load_encoder
from graphseer.text.trees import WORDS

BATCH = 512  # passages whose word pieces are held at once


def add_word_vectors(graphs: Graphs, model: str = VECTORS) -> Graphs:
    """Give each word the mean of its word pieces' vectors in its sentence, at unit length."""
    if WORDS not in graphs.columns:
        raise InputError("Word vectors need sentences: plain text or CoNLL-U.")
    encoder = load_encoder(model)
    sentences = [words.split("\t") for words in graphs.columns[WORDS]]
    pieces = encoder.tokenizer(
        [word for words in sentences for word in words], add_special_tokens=False
    )["input_ids"]
    lengths = iter(map(len, pieces))
    passages: list[list[str]] = []
    for words in sentences:  # what exceeds the model's window goes into a further passage
        room = -1
        for word in words:
            length = next(lengths)
            if length > room:
                passages.append([])
                room = encoder.max_seq_length - 8
            passages[-1].append(word)
            room -= length
    vectors = []
    for start in range(0, len(passages), BATCH):
        batch = passages[start : start + BATCH]
        texts = [" ".join(words) for words in batch]
        states = encoder.encode(texts, output_value="token_embeddings", show_progress_bar=False)
        spans = encoder.tokenizer(texts, return_offsets_mapping=True, truncation=True)
        for words, state, span in zip(batch, states, spans["offset_mapping"], strict=True):
            vectors.append(_pool(words, state.float().cpu().numpy(), np.array(span)))
    settings = {**graphs.schema.settings, "vectors": model}
    return replace(
        graphs,
        schema=replace(graphs.schema, settings=settings),
        node_features=np.concatenate(vectors),
    )


def _pool(words: list[str], states: np.ndarray, spans: np.ndarray) -> np.ndarray:
    real = spans[:, 1] > spans[:, 0]  # special tokens cover no characters
    starts = offsets([len(word) + 1 for word in words])
    owner = np.searchsorted(starts, spans[real, 1] - 1, side="right") - 1
    sums = (np.arange(len(words))[:, None] == owner).astype(np.float32) @ states[: len(real)][real]
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
