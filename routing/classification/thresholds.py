"""The score at which a prompt matches, when the configuration names none.

Models differ in how alike they find unrelated texts: a cosine of 0.05 for MiniLM, 0.75 for E5. So a model
without a measured threshold is shown a few unrelated texts, and its threshold follows from those.
"""

from dataclasses import dataclass

import numpy as np

from routing.configuration.document import Configuration, Embeddings
from routing.embeddings import Embed, Vectors, model_name


@dataclass(frozen=True, slots=True, eq=False)
class Scale:
    """How to read one embedding model's cosines."""

    max_similarity: float
    learned: float = 0.25
    origin: Vectors | None = None
    """What all of the model's vectors have in common. The learned scorer takes it away."""


_MEASURED = {"all-MiniLM-L6-v2": Scale(0.28), "hashing": Scale(0.2, learned=0.2)}
_TYPICAL = Scale(0.3)
# A match stands this many standard deviations above the cosines of unrelated texts.
_DEVIATIONS = 4
_UNRELATED = (
    "how deep should tulip bulbs be planted",
    "the invoice was paid twice by mistake",
    "rename a git branch",
    "Who won the league last season?",
    "a lullaby about a sleepy fox",
    "My flight to Lima has been cancelled.",
    "integrate x squared from zero to one",
    "good evening",
    "Which glue works on ceramics?",
    "the causes of the Bronze Age collapse",
    "set an alarm for half past six",
    "is this rash an allergy",
    "Tune a cello by ear.",
    "the printer on the second floor is jammed",
    "vegan alternatives to gelatine",
    "What does a notary do?",
    "distance between Jupiter and Saturn",
    "knitting pattern for mittens",
    "Our candidate lost the election.",
    "replace worn brake pads",
    "why whales sing",
    "conjugate an irregular Portuguese verb",
    "Crop the photo to a square.",
    "rent prices in the old town keep rising",
)


def default_threshold(config: Configuration, embed: Embed | None = None) -> float:
    """Without `embed`, a model with no measured threshold gets a typical one, which is only a guide."""
    if config.default_similarity_threshold is not None:
        return config.default_similarity_threshold
    scale = scale_of(config.embeddings, embed)
    return scale.learned if config.scorer == "Learned" else scale.max_similarity


def scale_of(settings: Embeddings, embed: Embed | None) -> Scale:
    if measured := _MEASURED.get(model_name(settings).rpartition("/")[2]):
        return measured
    if embed is None:
        return _TYPICAL
    vectors = embed(_UNRELATED)
    unrelated = (vectors @ vectors.T)[np.triu_indices(len(vectors), k=1)]
    threshold = round(float(unrelated.mean() + _DEVIATIONS * unrelated.std()), 2)
    if threshold > 0.97:
        # The model cannot tell these texts apart, so they say nothing about its scale.
        return _TYPICAL
    return Scale(max(0.2, threshold), origin=vectors.mean(axis=0) if unrelated.mean() > 0.15 else None)
