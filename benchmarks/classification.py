"""Error rate and time per classification on CLINC150 and BANKING77: both scorers, and `semantic-router`.

    python -m benchmarks.classification DATA [--no-peer]

DATA holds clinc150/data.jsonl, banking77/data.jsonl and banking77/train_10shot.jsonl, in the form that
docs/benchmarks.md gives.
"""

import argparse
import json
import os
import random
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.gateway.peers import virtualenv_with
from routing.classification.classifier import Classifier
from routing.classification.decision import decide_all
from routing.configuration.document import Embeddings, parse
from routing.embeddings import Embed, Embedder, open_embedder

Labelled = list[tuple[str, str | None]]

# CLINC150's test rows are 18% out of scope, and its validation rows only 3%.
OUT_OF_SCOPE_SHARE = 1000 / 5500
TIMED_PROMPTS = 200
# The peer is slow, so it gets a sample of the rows, and every out-of-scope validation row.
PEER_VALIDATION_ROWS, PEER_TEST_ROWS = 700, 1500


@dataclass(frozen=True)
class Task:
    name: str
    train: Labelled
    validation: Labelled
    test: Labelled


def read_tasks(data: Path) -> Iterator[Task]:
    def rows(file: str, split: str, key: str) -> Labelled:
        every = map(json.loads, (data / file).read_text(encoding="utf-8").splitlines())
        return [(r["text"], None if r["label"] == "oos" else r[key]) for r in every if r["split"] == split]

    for name, key, count in ("150 routes x 10", "label", 10), ("10 domains x 200", "domain", 200):
        train, validation, test = (rows("clinc150/data.jsonl", s, key) for s in ("train", "val", "test"))
        draw = random.Random(0)
        chosen = [
            (text, label)
            for label, texts in by_label(train).items()
            for text in (draw.sample(texts, count) if label else texts)
        ]
        yield Task(f"CLINC150, {name}", chosen, validation, test)

    train = rows("banking77/train_10shot.jsonl", "train", "label")
    validation = [row for row in rows("banking77/data.jsonl", "val", "label") if row not in train]
    yield Task("BANKING77, 77 routes x 10", train, validation, rows("banking77/data.jsonl", "test", "label"))


def by_label(rows: Labelled) -> dict[str | None, list[str]]:
    groups = defaultdict(list)
    for text, label in rows:
        groups[label].append(text)
    return groups


def validation_weights(rows: Labelled) -> list[float]:
    outside = sum(label is None for _, label in rows)
    inside_weight = (1 - OUT_OF_SCOPE_SHARE) / (len(rows) - outside)
    return [inside_weight if label else OUT_OF_SCOPE_SHARE / outside for _, label in rows]


def run_scorer(task: Task, scorer: str, embedder: Embedder, vectors: Embed) -> dict:
    groups = by_label(task.train)
    unrouted = groups.pop(None, [])
    routes = [{"Name": str(label).rstrip("?"), "Tier": 1, "Utterances": u} for label, u in groups.items()]
    config = parse({"Routes": routes, "UnroutedUtterances": unrouted, "Scorer": scorer})
    embedded = Classifier(config, embedder, vectors)
    started = time.process_time()
    classifier = embedded.reconfigured(config)
    fit_seconds = time.process_time() - started
    columns = {label: column for column, label in enumerate(groups)}

    def wrong(rows: Labelled, thresholds: Sequence[float]) -> np.ndarray:
        measured = classifier.measure([text for text, _ in rows])
        expected = [columns.get(label, -1) for _, label in rows]
        rules = map(classifier.rules.with_threshold, thresholds)
        return np.array([decide_all(each, measured).route != expected for each in rules])

    candidates = [step / 100 for step in range(101)]
    mistakes = wrong(task.validation, candidates)
    weighted = candidates[(mistakes @ validation_weights(task.validation)).argmin()]
    unweighted = candidates[mistakes.sum(axis=1).argmin()]
    error, unweighted_error = wrong(task.test, [weighted, unweighted]).mean(axis=1)

    prompts = timed_prompts(task)
    started = time.process_time()
    for prompt in prompts:
        classifier.classify(prompt)
    return {
        "error": error,
        "seconds": (time.process_time() - started) / len(prompts),
        "settings": f"threshold {weighted}; {unweighted_error:.1%} if unweighted; fit {fit_seconds:.2f} s",
    }


def timed_prompts(task: Task) -> list[str]:
    return [text for text, _ in random.Random(0).sample(task.test, TIMED_PROMPTS)]


def run_peer(task: Task) -> dict:
    python = virtualenv_with("semantic-router[local]==1.1.1", "BENCH_SEMANTIC_ROUTER") / "bin/python"
    draw = random.Random(0)
    validation = draw.sample([row for row in task.validation if row[1]], PEER_VALIDATION_ROWS)
    validation += [row for row in task.validation if not row[1]]
    job = {
        "train": task.train,
        "validation": validation,
        "weights": validation_weights(validation),
        "test": draw.sample(task.test, PEER_TEST_ROWS),
        "timed": timed_prompts(task),
    }
    passed_on = {k: v for k, v in os.environ.items() if k.startswith("HF_HUB_") or k in ("HOME", "HF_HOME")}
    done = subprocess.run(
        [python, "-P", Path(__file__).with_name("classification_peer.py")],
        input=json.dumps(job),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        env=passed_on | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--no-peer", action="store_true", help="run only Turnout's scorers")
    arguments = parser.parse_args()
    embedder = open_embedder(Embeddings())
    vector = cache(lambda text: embedder.embed([text])[0])

    for task in read_tasks(arguments.data):
        with threadpool_limits(1):
            results = {
                scorer: run_scorer(task, scorer, embedder, lambda texts: np.array([*map(vector, texts)]))
                for scorer in ("MaxSimilarity", "Learned")
            }
        if not arguments.no_peer:
            results["semantic-router"] = run_peer(task)
        print(f"\n{task.name}: {len(task.test)} test prompts; processor time on one thread")
        for name, result in results.items():
            peer = results.get("semantic-router")
            speed = f"{peer['seconds'] / result['seconds']:4.1f}x" if peer else ""
            figures = f"{result['error']:6.1%} misrouted {result['seconds'] * 1000:6.2f} ms {speed}"
            print(f"  {name:16} {figures}  {result['settings']}", flush=True)


if __name__ == "__main__":
    main()
