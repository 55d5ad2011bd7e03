"""Routes and prompts whose scores a test chooses, through an embedder that reads them from the text."""

import numpy as np
from hypothesis import strategies as st

from evaluation import Case
from routing.classification.classifier import Classifier
from routing.configuration.document import parse
from routing.embeddings.embedder import unit_rows

AXES = "abcd"


class CoordinateEmbedder:
    """The prompt "a40 b10 x7" has cosine 0.40 with "a100" and 0.10 with "b100"; x7 only tells it apart."""

    identity = "coordinates"

    def __init__(self):
        self.seen = []

    def embed(self, texts):
        self.seen += texts
        rows = np.zeros((len(texts), len(AXES) + 256))
        for row, text in zip(rows, texts, strict=True):
            words = {word[0]: int(word[1:]) for word in text.split()}
            row[: len(AXES)] = [words.get(axis, 0) / 100 for axis in AXES]
            row[len(AXES) + words.get("x", 0) % 256] = max(0, 1 - row @ row) ** 0.5
        return unit_rows(rows)


def route(axis, tier, **settings):
    return {"Name": axis, "Tier": tier, "Utterances": [f"{axis}100"], **settings}


def classifier(*routes, threshold=0.5, **sections):
    document = {"Routes": routes, "DefaultSimilarityThreshold": threshold, "Scorer": "MaxSimilarity"}
    return Classifier(parse(document | sections), CoordinateEmbedder())


def alike(scores, count, tier, start=0, **fields):
    return [Case(f"{scores} x{start + number}", tier, **fields) for number in range(count)]


thresholds = st.integers(200, 500).map(lambda value: value / 1000)


@st.composite
def classifiers(draw, **sections):
    routes = [
        route(
            axis,
            draw(st.integers(1, 4)),
            LocalOnly=draw(st.sampled_from([False, False, False, True])),
            SimilarityThreshold=draw(st.none() | thresholds),
        )
        for axis in AXES[: draw(st.integers(1, 3))]
    ]
    return classifier(*routes, threshold=draw(thresholds), FallbackTier=draw(st.integers(1, 4)), **sections)


@st.composite
def case_lists(draw, most=25):
    cases = []
    for number in range(draw(st.integers(1, most))):
        scores = " ".join(f"{axis}{draw(st.integers(15, 55))}" for axis in AXES[:3])
        named = draw(st.sampled_from([None, "a", "b", "none"]))
        private = draw(st.sampled_from([False] * 5 + [True]))
        cases.append(Case(f"{scores} x{number}", draw(st.integers(1, 4)), named, private))
    return cases
