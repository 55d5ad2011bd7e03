"""Properties of the pure rules."""

import asyncio
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import journal
from core.store import MemoryStore
from protocols.errors import ApiError
from routing.budgets import period_bounds
from routing.catalog import Offer
from routing.classification.decision import Decision, Reason
from routing.conversations import CONVERSATIONS, Floor, Warm, follow
from routing.dispatch import retry_after
from routing.pricing import Prices
from routing.privacy import Marks
from routing.rate_limits import wait_for_room
from routing.redaction import mask_credentials, preview
from routing.selection import Conditions, Need, rank

NAMES = "abcde"
name, tier, price = st.sampled_from(NAMES), st.integers(1, 4), st.integers(0, 20)
tags = st.frozensets(st.sampled_from(["code", "tools"]))
prices = st.builds(Prices, price, price, price, price)
window = st.none() | st.just(1000)
catalogs = st.tuples(
    *(
        st.builds(Offer, st.just(n), st.just("c"), tier, st.booleans(), st.booleans(), tags, window, prices)
        for n in NAMES
    )
)
maybe = st.none() | name
needs = st.builds(
    Need,
    tier=tier,
    strategy=st.sampled_from(["auto", "auto:best", "auto:fastest"]),
    named=maybe,
    capabilities=tags,
    input_tokens=st.sampled_from([10, 5000]),
    local_only=st.booleans(),
    remote_client=st.booleans(),
    allow_below_tier=st.booleans(),
    calling_tools=maybe,
    trial=maybe,
    preferred=maybe,
    last_model=maybe,
    warm=st.none() | st.builds(Warm, name, st.integers(1, 10**5), st.just(0)),
)
conditions = st.builds(Conditions, st.sets(name), st.sets(name))


@given(catalogs, needs, conditions)
def test_no_claim_on_a_model_overrides_privacy_or_hides_a_weaker_answer(offers, need, state):
    try:
        ranking = rank(offers, need, state)
    except ApiError:
        return
    assert len(set(ranking.candidates)) == len(ranking.candidates) > 0
    for offer in ranking.candidates:
        assert offer.is_local or not need.local_only
        assert offer.serves_remote_clients or not need.remote_client
        if offer.name != need.named:
            assert need.capabilities <= offer.capabilities
            assert offer.tier >= need.tier or ranking.is_degraded(offer) or offer.name in ranking.meant


@given(catalogs, tier, conditions)
def test_auto_takes_the_cheapest_working_model_at_or_above_the_tier(offers, needed, state):
    working = [o for o in offers if o.tier >= needed and o.name not in {*state.cooling, *state.left_out}]
    first = rank(offers, Need(needed), state).candidates[0]
    assert not working or (
        first in working and first.prices.typical_turn() == min(o.prices.typical_turn() for o in working)
    )


def test_cache_prices_count_for_work_that_is_read_from_a_cache():
    listed = Offer("listed", "c", 1, False, True, frozenset(), None, Prices(2, 1, 2, 2, 4))
    cached = Offer("cached", "c", 1, False, True, frozenset(), None, Prices(3, 1, 0.3, 3, 6))
    firsts = [
        rank([listed, cached], Need(1), Conditions(cached_share=share)).candidates[0] for share in (0, 0.9)
    ]
    assert firsts == [listed, cached]


@given(st.lists(st.tuples(tier, st.booleans()), max_size=30), st.integers(1, 4))
def test_a_matched_turn_never_gets_less_than_it_needs_or_more_than_the_conversation_has(turns, decay):
    floor, highest = Floor(), 0
    for needed, short in turns:
        own, before = Decision(needed, "route", Reason.SEMANTIC_MATCH), floor.tier(decay)
        decision, floor = follow(floor, own, short=short, follows=False, small_talk=False, decay_turns=decay)
        highest = max(highest, needed)
        assert max(needed, before) == decision.tier <= highest
        assert floor.tier(decay) >= before - (not short)


def test_the_least_recently_active_conversations_are_forgotten_past_the_bound():
    async def fill():
        store = MemoryStore()
        for key in [0, 1, 0, *range(2, 32_769)]:
            await store.set(CONVERSATIONS, str(key), True, 60)
        return await store.get_many(CONVERSATIONS, ["0", "1", "2"])

    assert asyncio.run(fill()) == [True, None, True]


@given(st.integers(1, 50), st.integers(0, 100), st.integers(0, 100), st.floats(0, 59.9))
def test_a_client_that_waits_as_told_gets_in(limit, previous, current, second):
    then = second + wait_for_room(limit, previous, current, second) + 1e-6
    counts = (previous, current) if then < 60 else (current, 0) if then < 120 else (0, 0)
    assert wait_for_room(limit, *counts, then % 60) == 0


@given(
    st.datetimes(datetime(2000, 1, 1, tzinfo=UTC).replace(tzinfo=None), timezones=st.just(UTC)).filter(
        lambda d: d.year < 9999
    )
)
def test_budget_periods_tile_the_calendar(now):
    for period in ("Day", "Week", "Month"):
        start, end = period_bounds(period, now)
        assert start <= now < end == period_bounds(period, end)[0]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("0.5", 0.5), ("Thu, 01 Jan 1970 00:01:00 GMT", 50), ("", 30), ("nan", 30)],
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert retry_after(header, 10) == seconds


@pytest.mark.django_db
@given(
    st.text(), st.text("abcdé火 ,\n", min_size=16).filter(lambda t: sum(map(str.isalpha, t)) >= 16), st.text()
)
def test_a_marked_message_is_found_wherever_it_is_quoted(before, message, after):
    marks = Marks()
    marks.mark_message(message, "origin")
    assert marks.quoted_in([before, "> " + message.replace("\n", "\n> ").replace("a", "A"), after])
    assert not marks.quoted_in([message.rstrip(" ,\n")[:-1], "z"])
    journal.drain()


@pytest.mark.parametrize(
    "text",
    [
        "use sk-proj-SECRETSECRET1234 here",
        "ghp_SECRETSECRETSECRET1234",
        "Authorization: Bearer SECRET.1234567890",
        "postgres://app:SECRET@db/main",
        'DB_PASSWORD="two SECRET words"',
        '{"api_key": "SECRET"}',
        "AWS_SECRET_ACCESS_KEY=SECRET/1234",
        "my password is SECRET99",
        "password    = SECRET",
        "PASSWORD\t=\tSECRET",
        '{\\"password\\": \\"two SECRET words\\"}',
        "'password' => 'two SECRET words'",
        'token := "SECRET"',
        "**Password:** SECRET",
        "DB_PASS=SECRET",
        "OPENAI_KEY=SECRET",
        "mysql --password SECRET99",
        "curl -u admin:SECRET http://host",
        "Authorization: token SECRET0123456789",
        "Cookie: session=SECRET; other=SECRET",
        "postgres://app:p@SECRET@host/db",
        "https://host/file?sv=1&sig=SECRET0123456789ab",
        "-----BEGIN PGP PRIVATE KEY BLOCK-----\nSECRET",
        "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\nSECRET",
        "-----BEGIN RSA PRIVATE KEY-----\nSECRET",
        "x" * 140 + " https://app:SECRETSECRETSECRET@host",
    ],
)
def test_credentials_are_masked(text):
    shown = preview(text, "Redacted")
    assert shown.masked and "SECRET" not in shown.text.replace("AWS_SECRET", "")


@pytest.mark.parametrize(
    "text",
    [
        "the token is expired",
        "reset my password please",
        "Basic authentication",
        "if password == stored:",
        "sorted(rows, key=length)",
        "pass the --token option",
    ],
)
def test_talk_about_credentials_is_not(text):
    assert mask_credentials(text) == text
