"""The evaluator, given a prompt and a configuration, decides as the running gateway does."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation import Case, RoutingEvaluator
from routing.vectors import classifier_for
from tests.support.installation import (
    GREETING,
    OFF_TOPIC,
    PRIVATE,
    PRIVATE_ROUTE,
    PUZZLE,
    ROUTES,
    SNIPPET,
    ladder,
)

PIECES = [
    *(
        half
        for text in (GREETING, SNIPPET, PUZZLE, PRIVATE, OFF_TOPIC)
        for half in (text, text[:25], text[25:])
    ),
    "```python\n" + "total = total + step\n" * 30 + "```",
    "1. prove the invariant\n2. analyse the complexity\n3. debug the deadlock\n" * 30,
    "<system-reminder>weigh the architecture</system-reminder>",
    "ünïcödé 你好",
]
prompts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("\n".join)


@pytest.mark.parametrize("provider_name", ["Hashing", "Onnx"])
def test_the_evaluator_and_the_gateway_agree(installation, provider, provider_name):
    catalog = ladder(provider.openai_url)
    catalog["Models"] = [model | {"IsLocal": True} for model in catalog["Models"]]
    installation.configure(**catalog, Embeddings={"Provider": provider_name})
    sent = iter(range(10**6))

    @settings(max_examples=10)
    @given(
        st.lists(prompts, min_size=2, max_size=5),
        st.sampled_from(["MaxSimilarity", "Learned"]),
        st.integers(0, 100),
        st.sampled_from([0, 0.02, 0.3]),
        st.booleans(),
    )
    def agree(texts, scorer, threshold, margin, private):
        version = installation.configure(
            Scorer=scorer,
            DefaultSimilarityThreshold=threshold / 100,
            AmbiguityMargin=margin,
            Routes=[*ROUTES, PRIVATE_ROUTE] if private else ROUTES,
        )
        # The gateway remembers a local-only message for good, so no text is sent twice or inside another.
        texts = [f"{next(sent):06} {text} {next(sent):06}" for text in texts]
        evaluator = RoutingEvaluator(classifier_for(version.config))
        decisions = evaluator.decisions(evaluator.prepare([Case(text, 1) for text in texts]))
        for text, expected in zip(texts, decisions, strict=True):
            live = installation.entry(installation.chat(text))
            assert (live.tier, live.route or None, live.reason, live.local_only, live.similarity) == (
                expected.tier,
                expected.route,
                expected.reason,
                expected.local_only,
                expected.similarity,
            )

    agree()
