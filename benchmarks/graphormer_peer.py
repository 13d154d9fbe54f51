"""The peer's half of `benchmarks.graphormer`. It runs in the peer's own environment."""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import GraphormerConfig, GraphormerForGraphClassification
from transformers.models.graphormer.collating_graphormer import (
    GraphormerDataCollator,
    preprocess_item,
)

given = json.loads(Path(sys.argv[1]).read_text())
items = [
    preprocess_item({**graph, "edge_attr": graph["edge_feat"], "y": [5.0]})
    for graph in given["graphs"]
]
size, steps = given["batch"], given["steps"]
model = GraphormerForGraphClassification(GraphormerConfig(num_classes=1))  # the report's sizes
optimizer = torch.optim.AdamW(model.parameters(), 2e-4, weight_decay=0, fused=True)


def rate(work, items, size):
    """Molecules a second, after one batch to warm up. Collating is not timed."""
    batches = [GraphormerDataCollator()(items[i : i + size]) for i in range(0, len(items), size)]
    work(batches[0])
    start = time.perf_counter()
    for batch in batches:
        work(batch)
    return len(items) / (time.perf_counter() - start)


def train_step(batch):
    model(**batch).loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
    optimizer.step()
    optimizer.zero_grad()


training = rate(train_step, items[: size * steps], size)
model.eval()
with torch.inference_mode():
    by_size = sorted(items, key=lambda item: item["num_nodes"])  # spares nearly all padding
    inference = [rate(lambda batch: model(**batch), order, 32) for order in (items, by_size)]
print(json.dumps([*inference, training]))
