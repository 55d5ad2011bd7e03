"""Measures how many corrections are recognised, and how many other follow-ups are taken for one.

python -m benchmarks.corrections [FILE]
"""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import django

MESSAGES = Path(__file__).with_name("follow_ups.txt")


def labelled(path=MESSAGES):
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            kind = line.strip("[]")
        elif line and not line.startswith("#"):
            yield kind, line


def main(path):
    from evaluation.statistics import Rate
    from feedback import meaning, phrases
    from routing.configuration.classification import Embeddings
    from routing.configuration.learning import FeedbackSettings
    from routing.embeddings import open_embedder

    embedder, counts = open_embedder(Embeddings()), Counter()
    for kind, message in labelled(path):
        way = None
        if phrases.is_correction(message):
            way = "phrase"
        elif meaning.is_candidate(message) and meaning.is_correction(message, embedder, FeedbackSettings()):
            way = "meaning"
        counts.update([kind, (kind, way)])
        if bool(way) != (kind == "correction"):
            print(f"{f'false alarm by {way}' if way else 'missed'}: {message}")
    for kind in ("correction", "next step", "question"):
        by_phrase, by_meaning = counts[kind, "phrase"], counts[kind, "meaning"]
        rate = Rate.of(by_phrase + by_meaning, counts[kind])
        print(
            f"{kind}: {by_phrase} by phrase and {by_meaning} by meaning, of {rate.n}: "
            f"{rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%})"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(TURNOUT_DATA_DIR=folder, DJANGO_SETTINGS_MODULE="config.settings")
        django.setup()
        main(Path(sys.argv[1]) if sys.argv[1:] else MESSAGES)
