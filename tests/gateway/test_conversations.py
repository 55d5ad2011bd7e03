import time

import pytest

from routing.models import WarmConversation
from tests.support.installation import (
    GREETING,
    OFF_TOPIC,
    PUZZLE,
    ROUTES,
    SNIPPET,
    dialogue,
    eventually,
    ladder,
    model,
    served_by,
)
from tests.support.providers import Answer, Call, Tokens

EASY = f"{GREETING}, {GREETING}"
SESSION = {"x-claude-code-session-id": "one"}
TOOLS = [{"type": "function", "function": {"name": "ls", "parameters": {"type": "object"}}}]
CACHED = Answer(usage=Tokens(cache_read=80_000))


def talk(installation, *prompts, **options):
    """Holds one conversation, and returns the response to each prompt."""
    history, responses = [], []
    for prompt in prompts:
        responses.append(installation.chat(*history, prompt, **options))
        history += [prompt, "Noted."]
    return responses


def tiers(responses):
    return [int(response.headers["x-prompt-route-tier"]) for response in responses]


def with_result(messages, response):
    said = response.json()["choices"][0]["message"]
    return [
        *messages,
        said,
        {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "a.txt"},
    ]


def test_the_floor_holds_then_decays_and_a_harder_turn_restores_it(installation, cloud):
    easy = [f"{EASY} {n}" for n in range(8)]
    responses = talk(installation, PUZZLE, *easy[:7], PUZZLE, easy[7])
    assert tiers(responses) == [4, 4, 4, 4, 3, 3, 3, 2, 4, 4]
    assert responses[1].headers["x-prompt-route-reason"] == "ConversationFloor"


def test_short_follow_ups_keep_the_floor_and_do_not_wear_it_down(installation, cloud):
    assert tiers(talk(installation, PUZZLE, *["yes", "ok", GREETING] * 2, EASY)) == [4] * 8
    assert tiers(talk(installation, SNIPPET, "yes")) == [2, 2], "resembling nothing is no reason to go up"


def test_a_short_message_can_be_hard(installation, cloud):
    installation.configure(
        Routes=[*ROUTES, {"Name": "proofs", "Tier": 4, "Utterances": ["prove it terminates"]}]
    )
    assert tiers(talk(installation, SNIPPET, "prove it terminates", "thanks")) == [2, 4, 4]
    assert tiers(talk(installation, GREETING, "who sank the armada")) == [1, 3], "small talk sets no floor"


def test_a_route_that_follows_the_conversation_keeps_its_tier(installation, cloud):
    onward = "very well, carry on with the remaining steps exactly in the way that you proposed"
    route = {"Name": "onward", "Tier": 3, "Utterances": [onward], "FollowsConversation": True}
    installation.configure(Routes=[*ROUTES, route])
    assert [tiers(talk(installation, *opening, onward))[-1] for opening in ([], [SNIPPET], [PUZZLE])] == [
        3,
        2,
        4,
    ]


def test_an_idle_conversation_is_forgotten(installation, cloud):
    installation.configure(Middleware={"Conversation": {"IdleTimeout": "00:00:00.2"}})
    installation.chat(PUZZLE)
    time.sleep(0.3)
    assert served_by(installation.chat(PUZZLE, "Noted.", GREETING)) == "t1"


def test_routing_by_conversation_can_be_turned_off(installation, cloud):
    installation.configure(Middleware={"Conversation": {"Enabled": False}})
    assert tiers(talk(installation, PUZZLE, GREETING)) == [4, 1]


def test_conversations_are_told_apart_by_client_system_prompt_and_opening(installation, cloud):
    def after_hard_turn(system="Be brief.", opening=SNIPPET, later=(), **options):
        start = [{"role": "system", "content": "Be brief."}, *dialogue(SNIPPET, "Noted.", PUZZLE)]
        installation.chat(messages=start, headers=options.get("headers"))
        messages = [{"role": "system", "content": system}, *dialogue(opening, "Noted.", GREETING), *later]
        return served_by(installation.chat(messages=messages, **options)) == "t4"

    assert after_hard_turn()
    assert after_hard_turn(later=[{"role": "system", "content": "The date has changed."}])
    assert not after_hard_turn(system="Be thorough.")
    assert not after_hard_turn(key=installation.add_key("other"))
    assert after_hard_turn(system="Be thorough.", headers=SESSION)
    assert after_hard_turn(system="Be thorough.", headers={"session-id": "two"})
    assert not after_hard_turn(opening=OFF_TOPIC, headers=SESSION)
    assert served_by(installation.chat(SNIPPET, headers=SESSION)) == "t2", "a first turn inherits nothing"


def test_subagents_and_housekeeping_leave_the_main_conversation_alone(installation, cloud):
    installation.chat(PUZZLE, headers=SESSION)
    subagent = installation.chat(SNIPPET, headers=SESSION)
    title = installation.chat(PUZZLE, model="claude-haiku-9", headers=SESSION)
    summary = installation.chat(PUZZLE, "Noted.", "sum up", model="claude-haiku-9", headers=SESSION)
    main = installation.chat(PUZZLE, "Noted.", "yes", headers=SESSION)
    assert [served_by(response) for response in (subagent, title, summary, main)] == ["t2", "t1", "t1", "t4"]


def test_a_conversation_sticks_to_the_model_on_its_tier(installation, cloud):
    installation.configure(Models=[model("cheap", 4), model("dear", 4, InputPrice=9)])
    cloud.script(Answer(status=429, retry_after=0), model="cheap")
    first, second = talk(installation, PUZZLE, "yes")
    assert (served_by(first), served_by(second), second.headers["x-prompt-route-sticky"]) == (
        "dear",
        "dear",
        "true",
    )
    installation.configure(Middleware={"Conversation": {"StickToModel": False}})
    assert served_by(installation.chat(PUZZLE, "Noted.", "yes", "Noted.", "more")) == "cheap"


def test_tool_results_return_to_the_model_that_called_for_them(installation, cloud):
    cloud.respond = lambda request: Answer(calls=[Call("ls")])
    cloud.script(Answer(status=429, retry_after=0), model="t1")
    asked = dialogue(GREETING)
    failed_over, twin = (installation.chat(messages=asked, tools=TOOLS) for _ in range(2))
    assert (served_by(failed_over), served_by(twin)) == ("t2", "t1")

    result = installation.chat(messages=with_result(asked, failed_over), tools=TOOLS)
    assert (served_by(result), result.headers["x-prompt-route-reason"]) == ("t2", "ConversationAffinity")
    assert installation.entry(result).task == failed_over.headers["x-prompt-route-id"]
    assert served_by(installation.chat(messages=with_result(asked, twin), tools=TOOLS)) == "t1"


def test_a_prompt_typed_after_interrupting_a_tool_is_routed(installation, cloud):
    cloud.script(Answer(calls=[Call("ls")]))
    messages = with_result(dialogue(GREETING), installation.chat(GREETING, tools=TOOLS))
    reminded = installation.chat(messages=messages + dialogue(f"<system-reminder>{PUZZLE}</system-reminder>"))
    interrupted = installation.chat(messages=messages + dialogue(PUZZLE))
    assert (served_by(reminded), served_by(interrupted)) == ("t1", "t4")


@pytest.fixture
def quick_decay(installation, cloud):
    """After a hard turn and one easy one, the conversation needs tier 3."""
    installation.configure(
        Middleware={"Conversation": {"DecayTurns": 1}},
        Models=[
            model("t3", 3, InputPrice=3, CacheWritePrice=3.75),
            model("t4", 4, InputPrice=5, CacheReadPrice=0.5),
        ],
    )
    cloud.respond = lambda request: CACHED


def test_a_conversation_stays_on_a_warm_model_when_that_is_cheaper(installation, quick_decay):
    last = talk(installation, PUZZLE, EASY, EASY + " too")[-1]
    assert (tiers([last]), served_by(last)) == ([3], "t4")
    expected = "cache: stayed on t4 (80k cached); moving to t3 would cost $0.260 more"
    assert last.headers["x-prompt-route-selection"] == installation.entry(last).selection == expected


def test_it_moves_to_a_much_cheaper_model(installation, quick_decay):
    installation.configure(Models=[model("t3", 3, InputPrice=0), model("t4", 4, CacheReadPrice=0.5)])
    last = talk(installation, PUZZLE, EASY, EASY + " too")[-1]
    assert (served_by(last), last.headers["x-prompt-route-selection"][:18]) == ("t3", "cache: moved to t3")


def test_it_moves_once_the_cache_has_expired(installation, quick_decay):
    installation.configure(Middleware={"Conversation": {"DecayTurns": 1, "CacheLifetime": "00:00:00.0001"}})
    assert served_by(talk(installation, PUZZLE, EASY, EASY + " too")[-1]) == "t3"


def test_a_warm_model_below_the_tier_is_not_kept(installation, quick_decay):
    assert [served_by(response) for response in talk(installation, OFF_TOPIC, PUZZLE)] == ["t3", "t4"]


def test_it_goes_back_to_the_warm_model_after_a_failover(installation, cloud):
    installation.configure(
        Models=[model("usual", 4, CacheReadPrice=0.4), model("spare", 4, CacheReadPrice=0.4)]
    )
    cloud.respond = lambda request: CACHED
    cloud.script(CACHED, Answer(status=429, retry_after=1), model="usual")
    assert [served_by(response) for response in talk(installation, PUZZLE, "yes")] == ["usual", "spare"]
    eventually(lambda: served_by(installation.chat(PUZZLE, "Noted.", "yes", "Noted.", "more")) == "usual", 10)


def test_a_warm_cache_survives_a_restart_and_holds_no_text(installation, quick_decay):
    talk(installation, PUZZLE, EASY)
    installation.restart()
    assert "ledger" not in str(list(WarmConversation.objects.values()))
    assert served_by(installation.chat(PUZZLE, "Noted.", EASY, "Noted.", EASY + " too")) == "t4"


@pytest.mark.parametrize(("ttl", "seconds"), [("5m", 300), ("1h", 3600)])
def test_anthropic_caches_last_as_long_as_their_markers(installation, cloud, ttl, seconds):
    installation.configure(**ladder(cloud.anthropic_url, Type="Anthropic", CacheTtl=ttl))
    cloud.script(Answer(usage=Tokens(cache_write=5000)))
    entry = installation.entry(installation.chat(PUZZLE))
    assert "cache_control" in cloud.requests[0].text
    lifetime = WarmConversation.objects.get().expires_at - entry.created_at
    assert lifetime.total_seconds() == pytest.approx(seconds, abs=30)


def test_tool_results_return_to_their_model_when_the_provider_keeps_the_history(installation, serve_with):
    provider = serve_with("responses")
    provider.strict = False
    provider.script(Answer(calls=[Call("ls", id="call_1")]))
    first = installation.post("/v1/responses", {"model": "auto", "input": PUZZLE})
    result = {"type": "function_call_output", "call_id": "call_1", "output": "a.txt"}
    second = {"model": "auto", "input": [result], "previous_response_id": first.json()["id"]}
    assert served_by(installation.post("/v1/responses", second)) == "t4"


def test_the_same_words_about_another_picture_are_no_retry(installation, cloud):
    def about(picture):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{picture}"}}
        return served_by(installation.chat([{"type": "text", "text": GREETING}, image]))

    installation.configure(
        Middleware={"RetryEscalation": {"Enabled": True}},
        Models=[model(f"t{tier}", tier, Capabilities=["vision"]) for tier in (1, 2)],
    )
    assert [about(picture) for picture in ("AAAA", "BBBB", "BBBB")] == ["t1", "t1", "t2"]


def test_a_retry_leaves_a_preferred_model_of_a_low_tier(installation, cloud):
    route = {"Name": "trade", "Tier": 3, "Utterances": [OFF_TOPIC], "PreferredModel": "t1"}
    installation.configure(Routes=[route], Middleware={"RetryEscalation": {"Enabled": True}})
    assert [served_by(installation.chat(OFF_TOPIC)) for _ in range(3)] == ["t1", "t3", "t4"]


def test_a_short_follow_up_does_not_show_another_routes_score(installation, cloud):
    installation.chat(PUZZLE)
    entry = installation.entry(installation.chat(PUZZLE, "Tables.", GREETING))
    assert (entry.route, entry.similarity) == ("design", None)


@pytest.mark.parametrize(("other", "restarts"), [("Responses", False), ("OpenAICompatible", True)])
def test_a_history_left_with_a_provider_is_continued_there(installation, cloud, other, restarts):
    installation.configure(
        Connectors=[
            {"Name": name, "Type": kind, "BaseUrl": cloud.openai_url}
            for name, kind in [("cloud", "Responses"), ("other", other)]
        ],
        Models=[model("t1", 1), model("t4", 4, "other")],
    )
    first = installation.post("/v1/responses", {"model": "auto", "input": GREETING})
    if restarts:
        installation.restart()
    body = {"model": "auto", "input": PUZZLE, "previous_response_id": first.json()["id"]}
    second = installation.post("/v1/responses", body)
    assert (served_by(second), second.headers["x-prompt-route-degraded"]) == ("t1", "true")
