"""How the starting routes do on prompts that they were not written from.

    python -m benchmarks.starting_routes [--prompts PROMPTS.jsonl]

PROMPTS has a `{"prompt", "source"}` object a line. Sources that start with `swe-bench` or `arena-hard` have
no tier labels, only a tier below which they are surely misrouted.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from routing.classification.classifier import Classifier
from routing.classification.decision import Integers, decide_all
from routing.configuration.document import parse
from routing.embeddings import open_embedder
from routing.starter import SAMPLE_SET

LABELLED = {"sample set": SAMPLE_SET, "held-out set": Path(__file__).with_suffix(".jsonl")}
FLOORS = {"swe-bench": 3, "arena-hard": 2}


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if not line.startswith(b"#")]


def tiers(classifier: Classifier, rows: list[dict]) -> Integers:
    return decide_all(classifier.rules, classifier.measure([row["prompt"] for row in rows])).tier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--prompts", type=Path)
    prompts = parser.parse_args().prompts
    config = parse({})
    first = Classifier(config, open_embedder(config.embeddings))
    for scorer in ("Learned", "MaxSimilarity"):
        classifier = first.reconfigured(config.replace(scorer=scorer))
        print(scorer)
        for name, path in LABELLED.items():
            rows = read(path)
            excess = tiers(classifier, rows) - [row["tier"] for row in rows]
            print(
                f"  {name}: {np.mean(excess == 0):.1%} of {len(rows)} right, {np.mean(excess < 0):.1%} too low"
            )
        for source, floor in FLOORS.items() if prompts else ():
            enough = tiers(classifier, [r for r in read(prompts) if r["source"].startswith(source)]) >= floor
            # The first, third, fifth... prompts were looked at while the routes were written.
            shares = f"{enough.mean():.1%} of {len(enough)}, {enough[1::2].mean():.1%} of the unseen half"
            print(f"  {source} at tier {floor} or more: {shares}")


if __name__ == "__main__":
    main()
