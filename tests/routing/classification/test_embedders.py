import numpy as np
import pytest

from core.errors import Invalid, Unavailable
from routing.classification.classifier import Classifier
from routing.classification.decision import Reason
from routing.configuration.document import Embeddings, parse
from routing.embeddings import open_embedder
from tests.support.providers import ScriptedProvider

TEXTS = ["water the plants", "water the garden plants", "a much longer remark on tax law " * 90, "\ud800 ?"]


@pytest.fixture
def provider():
    with ScriptedProvider() as running:
        yield running


def endpoint(provider):
    return Embeddings(provider="OpenAICompatible", base_url=provider.openai_url, model="e", is_local=True)


@pytest.fixture(params=["Onnx", "Hashing", "OpenAICompatible", "SentenceTransformers"])
def embedder(request, provider):
    if request.param == "SentenceTransformers":
        pytest.importorskip("sentence_transformers")
    remote = request.param == "OpenAICompatible"
    return open_embedder(endpoint(provider) if remote else Embeddings(provider=request.param))


def test_a_text_has_one_unit_vector_whatever_its_batch(embedder):
    vectors = embedder.embed(TEXTS)
    assert vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert all(
        (embedder.embed([text])[0] == vector).all() for text, vector in zip(TEXTS, vectors, strict=True)
    )
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2]
    assert len(embedder.embed([])) == 0


def test_a_model_is_loaded_once(minilm):
    assert open_embedder(Embeddings(model="Xenova/all-MiniLM-L6-v2")) is minilm


def test_a_missing_or_damaged_model_is_named(tmp_path):
    with pytest.raises(Unavailable, match="could not be downloaded"):
        open_embedder(Embeddings(model="not a model name"))
    with pytest.raises(Unavailable, match=r"has no model\.onnx"):
        open_embedder(Embeddings(model=str(tmp_path), model_file="model.onnx"))
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("damaged")
    with pytest.raises(Unavailable, match="could not be loaded"):
        open_embedder(Embeddings(model=str(tmp_path), model_file="model.onnx"))


def test_an_endpoint_needs_an_address_and_a_model():
    with pytest.raises(Invalid, match="needs a BaseUrl and a Model"):
        parse({"Embeddings": {"Provider": "OpenAICompatible"}})


def test_an_endpoint_gets_the_key_and_batches_in_order(provider):
    provider.embed = lambda text: [float(text), 1.0]
    vectors = open_embedder(endpoint(provider), "made-up-key").embed([str(number) for number in range(70)])
    assert vectors[:, 0] / vectors[:, 1] == pytest.approx(range(70), rel=1e-5)
    assert [len(request.body["input"]) for request in provider.requests] == [32, 32, 6]
    assert {k.lower(): v for k, v in provider.requests[0].headers.items()}[
        "authorization"
    ] == "Bearer made-up-key"


@pytest.mark.parametrize("vector", [[], None, "text", [None]])
def test_a_malformed_reply_is_reported(provider, vector):
    provider.embed = lambda text: vector
    with pytest.raises(Unavailable, match="one vector for each text"):
        open_embedder(endpoint(provider)).embed(["hello"])


@pytest.mark.parametrize("local_only", [False, True])
def test_when_the_embedder_fails_a_prompt_falls_back_and_stays_local_if_it_might_have_to(
    provider, local_only
):
    route = {"Name": "notes", "Tier": 1, "Utterances": ["file my notes"], "LocalOnly": local_only}
    config = parse({"Embeddings": endpoint(provider), "Routes": [route]})
    classifier = Classifier(config, open_embedder(config.embeddings))
    provider.embed = lambda text: None
    decision = classifier.classify("file my notes")
    assert (decision.tier, decision.reason, decision.local_only) == (3, Reason.CLASSIFIER_FAILURE, local_only)


@pytest.mark.parametrize("scorer", ["MaxSimilarity", "Learned"])
def test_a_model_that_finds_everything_alike_gets_a_threshold_to_suit(provider, minilm, scorer):
    provider.embed = lambda text: [*minilm.embed([text])[0].tolist(), 2.0]
    route = {"Name": "weather", "Tier": 1, "Utterances": ["will it rain tomorrow", "how hot is it outside"]}
    config = parse({"Embeddings": endpoint(provider), "Routes": [route], "Scorer": scorer})
    classifier = Classifier(config, open_embedder(config.embeddings))
    assert classifier.classify("is it going to snow").route == "weather"
    assert classifier.classify("sort a linked list in C").route is None
