import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routing.classification.classifier import Classifier
from routing.classification.decision import Reason, decide
from routing.classification.ridge import LARGEST_FIT, Ridge
from routing.configuration.document import parse
from routing.embeddings.embedder import unit_rows
from routing.starter import SAMPLE_SET

BILLING = {
    "Name": "billing",
    "Tier": 1,
    "Utterances": ["I was charged twice this month", "how do I get a refund", "update my credit card"],
}
WEATHER = {
    "Name": "weather",
    "Tier": 2,
    "Utterances": ["will it rain tomorrow", "what's the forecast for the weekend", "how hot is it outside"],
}
CLINIC = {
    "Name": "clinic",
    "Tier": 1,
    "LocalOnly": True,
    "Utterances": [
        "summarize this patient's medical record",
        "what do these lab results mean for my patient",
        "write a letter about the diagnosis and treatment plan",
        "the patient was prescribed medication for depression",
        "write up the clinical notes from today's appointment",
    ],
}
SENSITIVE = "The patient was diagnosed with diabetes and takes insulin."
FILLER = " ".join(f"Shelf {number} of the warehouse holds spare bicycle wheels." for number in range(20))
DEMANDING = (
    "Analyze the root cause of this deadlock, prove the invariant, and weigh the trade-offs of each design.\n"
    + "- The scheduler must stay correct when a worker is lost in the middle of a job.\n" * 40
    + "```\n"
    + "lock.acquire()\n" * 40
    + "```"
)
both_scorers = pytest.mark.parametrize("scorer", ["MaxSimilarity", "Learned"])


def test_the_starting_routes_get_nine_in_ten_sample_prompts_right(starter):
    lines = SAMPLE_SET.read_text(encoding="utf-8").splitlines()
    cases = [json.loads(line) for line in lines if not line.startswith("#")]
    decisions = decide(starter.rules, starter.measure([case["prompt"] for case in cases]))
    excess = np.array([decision.tier - case["tier"] for decision, case in zip(decisions, cases, strict=True)])

    assert len(cases) >= 150
    assert (excess == 0).mean() >= 0.9
    assert (excess < 0).mean() <= 0.03
    assert not {case["prompt"].lower() for case in cases} & {text.lower() for text in starter.utterances}


def test_every_starting_utterance_matches_its_own_route(starter):
    for route in starter.config.routes:
        assert {each.route for each in decide(starter.rules, starter.measure(route.utterances))} == {
            route.name
        }


def test_a_teams_own_routes_come_without_the_starting_examples():
    assert len(parse({}).routes) == 9 and parse({}).unrouted_utterances
    assert not parse({"routes": [BILLING]}).unrouted_utterances


@both_scorers
def test_a_few_utterances_match_their_paraphrases_and_nothing_else(build, scorer):
    classifier = build(Routes=[BILLING, WEATHER], Scorer=scorer)
    assert classifier.classify("I want my money back").route == "billing"
    assert classifier.classify("is it going to snow").route == "weather"
    assert classifier.classify("how do I get a refund").similarity == 1
    for unrelated in ("who wrote Dracula?", "sort a linked list in C", "qwzx"):
        assert classifier.classify(unrelated).reason is Reason.NO_MATCH_FALLBACK


@both_scorers
def test_a_no_route_example_stops_a_false_match(build, scorer):
    prompt, sections = "will it rain frogs in the novel", {"Routes": [BILLING, WEATHER], "Scorer": scorer}
    assert build(**sections).classify(prompt).route == "weather"
    assert (
        build(**sections, UnroutedUtterances=["does it rain frogs in that book"]).classify(prompt).tier == 3
    )


def test_one_added_utterance_fixes_a_misroute_and_others_like_it(starter):
    prompt = "what does error 402 mean on my invoice"
    assert starter.classify(prompt).route == "quick-answers"
    config = starter.config.replace(routes=[*starter.config.routes, BILLING | {"Utterances": [prompt]}])
    fixed = starter.reconfigured(config)
    assert fixed.classify(prompt).route == "billing"
    assert fixed.classify("my invoice shows error 402, what does that mean").route == "billing"


@both_scorers
@pytest.mark.parametrize("routes", [[], [{"Name": "bare", "Tier": 1}]])
def test_without_utterances_everything_falls_back(build, scorer, routes):
    assert build(Routes=routes, Scorer=scorer).classify("bare").reason is Reason.NO_MATCH_FALLBACK


def test_an_empty_prompt_gets_the_fallback_tier(starter):
    decision = starter.classify(" \n")
    assert (decision.tier, decision.reason) == (3, Reason.EMPTY_PROMPT)


def test_a_very_complex_prompt_skips_embedding_unless_a_route_is_local_only(build, starter):
    skipped = starter.classify(DEMANDING)
    assert (skipped.tier, skipped.reason, skipped.scores) == (4, Reason.COMPLEXITY_SHORT_CIRCUIT, ())
    checked = build(Routes=[CLINIC]).classify(f"{DEMANDING}\n{SENSITIVE}")
    assert (checked.tier, checked.local_only) == (4, True)


@pytest.fixture(scope="module", params=["MaxSimilarity", "Learned"])
def private(request, starter):
    return starter.reconfigured(
        starter.config.replace(routes=[*starter.config.routes, CLINIC], scorer=request.param)
    )


@pytest.mark.parametrize(
    "prompt",
    [
        f"{FILLER} {SENSITIVE} {FILLER}",
        f"{FILLER} {SENSITIVE} {FILLER}".replace(".", ""),
        f"translate this into French: {SENSITIVE}",
        f"add a docstring\n```python\ndef note():\n    # {SENSITIVE}\n    return 1\n```",
    ],
    ids=["middle", "no punctuation", "second-best route", "pasted code"],
)
def test_sensitive_text_is_found_wherever_it_stands(private, prompt):
    assert private.classify(prompt).local_only


def test_ordinary_prompts_do_not_become_local_only(private):
    assert not any(private.classify(prompt).local_only for prompt in (FILLER, "hi", "regex for a time"))


def test_a_local_only_route_goes_by_its_subject_and_not_by_one_utterances_wording(starter):
    utterances = [
        "review this contract clause for our client",
        "summarise the witness statement for the lawsuit",
        "draft a settlement offer to the other party's lawyer",
        "is this covered by our non-disclosure agreement",
        "prepare questions for the deposition",
    ]
    legal = {"Name": "legal", "Tier": 1, "LocalOnly": True, "Utterances": utterances}
    classify = starter.reconfigured(starter.config.replace(routes=[*starter.config.routes, legal])).classify
    assert classify("custody arrangement proposal for Mrs Adler's divorce").private_match[0] == "legal"
    assert not classify(
        "make sure this doesn't blow up when customer is null: return customer.Address.City;"
    ).local_only


def test_a_prompt_too_long_to_check_stays_local(build):
    assert build(Routes=[CLINIC], LocalOnlyPassages=5).classify(FILLER).local_only
    assert not build(Routes=[BILLING], LocalOnlyPassages=5).classify(FILLER).local_only


@settings(max_examples=15, deadline=None)
@given(st.lists(st.text(max_size=60) | st.sampled_from([SENSITIVE, "hi", "fix it", "\ud800"]), max_size=4))
def test_measuring_many_gives_exactly_the_live_decisions(private, prompts):
    assert decide(private.rules, private.measure(prompts)) == [private.classify(each) for each in prompts]


def test_threads_get_the_same_decisions(starter):
    prompts = [f"what does status {code} mean" for code in range(400, 440)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(starter.classify, prompts)) == [starter.classify(each) for each in prompts]


def test_trying_an_utterance_embeds_only_that_utterance(minilm):
    embedded = []
    classifier = Classifier(
        parse({"Routes": [BILLING]}), minilm, lambda texts: embedded.extend(texts) or minilm.embed(texts)
    )
    before = classifier.measure(["where is my receipt", "hello"])
    embedded.clear()
    grown = BILLING | {"Utterances": [*BILLING["Utterances"], "send me the receipt"]}
    after = classifier.reconfigured(parse({"Routes": [grown]})).measure(["where is my receipt"], reuse=before)
    assert embedded == ["send me the receipt"]
    assert after.scores[0, 0] > before.scores[0, 0]


@pytest.mark.parametrize("count", [1, 300, LARGEST_FIT + 1])
def test_the_regression_recovers_its_examples_labels_at_any_size(count):
    random = np.random.default_rng(0)
    vectors, labels = unit_rows(random.normal(size=(count, 64))), random.integers(3, size=count)
    texts = [random.bytes(4).hex() for _ in range(count)]
    ridge = Ridge(texts, vectors, labels, label_count=3)
    for row in range(0, count, 25):
        assert ridge.predict(texts[row], vectors @ vectors[row]) == pytest.approx(
            np.eye(3)[labels[row]], abs=0.3
        )


def test_classifying_needs_neither_django_nor_a_heavy_library():
    program = """
import sys
from routing.classification.classifier import Classifier
from routing.configuration.document import parse
from routing.embeddings import open_embedder
config = parse({"Routes": [{"Name": "greeting", "Tier": 1, "Utterances": ["hello"]}]})
print(Classifier(config, open_embedder(config.embeddings)).classify("hello").route)
print(sorted({"django", "scipy", "sklearn", "torch"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["greeting", "[]"]
