"""The `semantic-router` side of the classification benchmark. It runs in that package's own environment.

Reads a task on standard input, picks the package's best settings on validation rows, and prints the result.
"""

import json
import sys
import time
from collections import defaultdict

import numpy as np
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder, LocalEncoder, TfidfEncoder

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
NO_ROUTE = "no route"
SETTINGS: list[dict] = [
    {"top_k": 5, "aggregation": "mean"},
    {"top_k": 1, "aggregation": "max"},
    *({"top_k": top_k, "aggregation": "sum"} for top_k in (3, 5, 10, 20)),
    {"top_k": 5, "aggregation": "sum", "alpha": 0.8},
]


class Remembered(DenseEncoder):
    """Vectors made once, in batches, so that trying settings is quick. Never used for timing."""

    name: str = MODEL
    vectors: dict = {}

    def __call__(self, docs: list[str]) -> list[list[float]]:
        return [self.vectors[text] for text in docs]


def build(train: list, encoder: DenseEncoder, settings: dict) -> IndexedRouter:
    groups = defaultdict(list)
    for text, label in train:
        groups[label or NO_ROUTE].append(text)
    routes = [Route(name=name, utterances=texts) for name, texts in groups.items()]
    sparse = TfidfEncoder() if "alpha" in settings else None
    return IndexedRouter(encoder, routes, sparse_encoder=sparse, **settings)


def mistakes(router: IndexedRouter, rows: list, thresholds: np.ndarray) -> np.ndarray:
    """A row a threshold, a column a prompt."""
    choices = [router(text) for text, _ in rows]
    labels = np.array([label or NO_ROUTE for _, label in rows])
    matched = np.array([choice.confidence or 0 for choice in choices]) >= thresholds[:, None]
    return np.where(matched, labels != [choice.name or NO_ROUTE for choice in choices], labels != NO_ROUTE)


def main() -> None:
    task = json.load(sys.stdin)
    encoder = LocalEncoder(name=MODEL, device="cpu")
    texts = [text for split in ("train", "validation", "test") for text, _ in task[split]]
    remembered = Remembered(vectors=dict(zip(texts, encoder(texts), strict=True)))

    # Timed at its default settings, so that a slower but more accurate choice does not count against it.
    live = build(task["train"], remembered, SETTINGS[0])
    live.encoder = encoder
    started = time.process_time()
    for prompt in task["timed"]:
        live(prompt)
    seconds = (time.process_time() - started) / len(task["timed"])

    tried = []
    for settings in SETTINGS:
        router = build(task["train"], remembered, settings)
        thresholds = np.arange(0, settings["top_k"], 0.01)
        errors = mistakes(router, task["validation"], thresholds) @ task["weights"]
        tried.append((errors.min(), thresholds[errors.argmin()], router, settings))
    _, threshold, router, settings = min(tried, key=lambda each: each[0])
    error = mistakes(router, task["test"], np.array([threshold])).mean()
    described = f"{settings}, threshold {threshold:.2f}; {len(task['test'])} test prompts"
    print(json.dumps({"error": error, "seconds": seconds, "settings": described}))


if __name__ == "__main__":
    main()
