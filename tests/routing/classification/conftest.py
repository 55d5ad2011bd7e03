from functools import cache

import numpy as np
import pytest

from routing.classification.classifier import Classifier
from routing.configuration.document import Embeddings, parse
from routing.embeddings import open_embedder


@pytest.fixture(scope="session")
def minilm():
    return open_embedder(Embeddings())


@pytest.fixture(scope="session")
def build(minilm):
    """Makes a classifier on the real default model from sections of a configuration."""
    vector = cache(lambda text: minilm.embed([text])[0])
    return lambda **sections: Classifier(
        parse(sections), minilm, lambda texts: np.array([*map(vector, texts)])
    )


@pytest.fixture(scope="session")
def starter(build):
    return build()
