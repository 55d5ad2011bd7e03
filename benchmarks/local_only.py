"""How much a local-only route with five examples catches, and how much else it keeps local.

    python -m benchmarks.local_only PROMPTS.jsonl

Each subject is added in turn to the starting routes. PROMPTS has a `{"prompt"}` object a line. Only what had no
part in choosing the rule is used: the last four subjects, the held-out set, and every second line of PROMPTS.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

from benchmarks.corrections import labelled
from benchmarks.starting_routes import LABELLED, read
from evaluation.statistics import Rate
from routing.classification.classifier import Classifier
from routing.classification.decision import decide_all
from routing.configuration.document import Route, parse
from routing.embeddings import open_embedder

EXAMPLES, TUNED_ON, LONG_PROMPTS = 5, 4, 150


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prompts", type=Path)
    public = [row["prompt"] for row in read(parser.parse_args().prompts)[1::2]]
    short = [row["prompt"] for row in read(LABELLED["held-out set"])] + [p for p in public if len(p) < 160]
    long = random.Random(0).sample([prompt for prompt in public if 400 < len(prompt) < 3000], LONG_PROMPTS)
    subjects = defaultdict(list)
    for subject, prompt in labelled(Path(__file__).with_name("private_topics.txt")):
        subjects[subject].append(prompt)

    config = parse({})
    first = Classifier(config, open_embedder(config.embeddings))
    kept, earlier = defaultdict(list), {}
    for subject, prompts in list(subjects.items())[TUNED_ON:]:
        route = Route(name=subject, tier=1, local_only=True, utterances=prompts[:EXAMPLES])
        classifier = first.reconfigured(config.replace(routes=[*config.routes, route]))
        private = prompts[EXAMPLES:]
        groups = {
            "private": private,
            "private, after a long prompt": [f"{a}\n\n{b}" for a, b in zip(long, private, strict=False)],
            "unrelated, short": short,
            "unrelated, long": long,
        }
        for name, texts in groups.items():
            earlier[name] = classifier.measure(texts, earlier.get(name))
            kept[name] += decide_all(classifier.rules, earlier[name]).local_only.tolist()
    for name, flags in kept.items():
        rate = Rate.of(sum(flags), len(flags))
        print(f"{name}: {sum(flags)} of {rate.n} kept local, {rate.value:.1%}")


if __name__ == "__main__":
    main()
