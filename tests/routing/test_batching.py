import asyncio

import pytest

from routing.batching import Batcher
from routing.classification.classifier import Classifier
from routing.configuration.document import parse
from routing.embeddings import open_embedder
from tests.support.installation import CLASSIFICATION, GREETING, PRIVATE, PRIVATE_ROUTE, PUZZLE, ROUTES


@pytest.mark.parametrize("routes", [ROUTES, [*ROUTES, PRIVATE_ROUTE]])
def test_prompts_that_pile_up_are_decided_as_they_would_be_alone_though_some_clients_leave(routes):
    config = parse(CLASSIFICATION | {"Routes": routes, "Embeddings": {}})
    classifier, batcher = Classifier(config, open_embedder(config.embeddings)), Batcher(config)
    prompts = [f"{text} {n}. " * (1 + n % 3) for n in range(20) for text in (GREETING, PUZZLE, PRIVATE)]

    async def send_all():
        sent = [asyncio.create_task(batcher.decide(prompt, classifier.classify_all)) for prompt in prompts]
        await asyncio.sleep(0)
        for left in sent[1::2]:
            left.cancel()
        return await asyncio.gather(*sent[::2])

    assert asyncio.run(send_all()) == [classifier.classify(prompt) for prompt in prompts[::2]]


def test_a_fault_reaches_whoever_waits():
    with pytest.raises(ZeroDivisionError):
        asyncio.run(Batcher(parse({})).decide("hello", lambda prompts: 1 / 0))
