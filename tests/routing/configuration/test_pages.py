import json

import pytest

from frontend.pages.configuration.settings import tabs
from routing.configuration import drafts, edits, versions
from tests.routing.configuration.pages import Opened
from tests.support.installation import GREETING, TESTER

pytestmark = pytest.mark.usefixtures("configured")

FORMS = [
    "/routes/edit/snippets",
    "/routes/unrouted",
    "/models/edit/t1",
    "/models/connectors/edit/cloud",
    "/models/aliases",
    "/settings/json",
    *(f"/settings/{tab.slug}" for tab in tabs()),
]


def route(name):
    return edits.ROUTE.find(versions.current().config, name)


@pytest.mark.parametrize("url", FORMS)
def test_a_form_saved_as_it_was_opened_changes_nothing(admin_client, url):
    assert "Nothing changed." in Opened(admin_client, url).send().text
    assert versions.current().number == 2


def test_read_only_members_see_everything_without_controls(reader_client):
    for url in [*FORMS, "/routes", "/models", "/budgets", "/settings/secrets", "/changes", "/changes/1"]:
        page = reader_client.get(url)
        assert page.status_code == 200
        assert not any(
            word in page.text for word in ("Apply now", ">Delete<", "/new", "Roll back", ">Store<")
        ), url


def test_a_route_takes_hundreds_of_utterances_and_keeps_their_line_breaks(admin_client):
    lines = [f"question number {number}" for number in range(600)]
    typed = "\r\n".join([*lines, "", "  ", "fix this:⏎print('a\\n')"])
    Opened(admin_client, "/routes/new").send(Name="a/b c", Tier="2", Utterances=typed, LocalOnly="on")

    assert route("a/b c").utterances == (*lines, "fix this:\nprint('a\\n')")
    assert route("a/b c").local_only
    assert "Nothing changed." in Opened(admin_client, "/routes/edit/a/b%20c").send().text


def test_a_refused_form_names_the_field_and_keeps_what_was_typed(admin_client):
    page = Opened(admin_client, "/routes/new").send(Name="Design", Tier="2", Utterances="an hour of typing")
    assert list(page.context["form"].errors) == ["Name"]
    assert "an hour of typing" in page.text


def test_two_people_editing_one_route_both_keep_their_changes(admin_client, owner_client):
    first, second = (Opened(client, "/routes/edit/smalltalk") for client in (admin_client, owner_client))
    first.send(Tier="2", Utterances=f"{GREETING}\nfrom the first")
    second.send(Description="Chat", Utterances=f"{GREETING}\nfrom the second")

    assert (route("smalltalk").tier, route("smalltalk").description) == (2, "Chat")
    assert route("smalltalk").utterances == (GREETING, "from the first", "from the second")


def test_a_stale_form_does_not_overwrite_the_same_setting(admin_client, owner_client):
    first, second = (Opened(client, "/settings") for client in (admin_client, owner_client))
    first.send(FallbackTier="2")
    assert "FallbackTier has been changed" in second.send(FallbackTier="4").text
    assert versions.current().config.fallback_tier == 2


def test_a_stale_form_does_not_bring_back_a_replaced_key(admin_client, owner_client):
    first, second = (
        Opened(client, "/models/connectors/edit/cloud") for client in (admin_client, owner_client)
    )
    first.send(ApiKey="${env:NEW_API_KEY}")
    second.send(Timeout="00:01:00")
    [connector] = versions.current().config.connectors
    assert (connector.api_key, connector.timeout.seconds) == ("${env:NEW_API_KEY}", 60)


def test_changes_collect_in_the_draft_and_apply_as_one_version(admin_client):
    Opened(admin_client, "/models/connectors/new").send(Name="lab", BaseUrl="http://127.0.0.1:9", to_draft="")
    Opened(admin_client, "/models/new?draft=1").send(
        Name="m", Connector="lab", Model="m", Tier="1", IsLocal="on"
    )
    Opened(admin_client, "/routes/edit/design?draft=1", "/delete/design").send()
    assert versions.current().number == 2

    review = Opened(admin_client, "/changes/draft", "/apply")
    assert all(place in review.page.text for place in ("Connectors[lab]", "Models[m]", "Routes[design]"))
    review.send(note="The lab")
    assert (versions.current().number, versions.current().reason, drafts.get()) == (3, "The lab", None)


def test_a_stale_form_does_not_overwrite_the_draft(admin_client, owner_client):
    Opened(admin_client, "/settings").send(FallbackTier="1", to_draft="")
    first, second = (Opened(client, "/settings?draft=1") for client in (admin_client, owner_client))
    first.send(FallbackTier="2")
    assert "changed by admin@example.com" in second.send(AmbiguityMargin="0.1").text
    assert drafts.get().config.fallback_tier == 2


def test_a_form_on_the_draft_does_not_undo_a_newer_version(admin_client, owner_client):
    Opened(admin_client, "/settings").send(FallbackTier="1", to_draft="")
    stale = Opened(admin_client, "/settings?draft=1")
    Opened(owner_client, "/settings").send(AmbiguityMargin="0.1")
    assert "Load it again" in stale.send(FallbackTier="2").text
    assert drafts.outcome().ambiguity_margin == 0.1


def test_rolling_back_undoes_only_what_the_page_showed(admin_client):
    Opened(admin_client, "/settings").send(FallbackTier="1")
    stale = Opened(admin_client, "/changes/2", "/rollback")
    Opened(admin_client, "/settings").send(FallbackTier="2")
    assert "now at version 4" in stale.send().text
    Opened(admin_client, "/changes/2", "/rollback").send()
    assert versions.current().config.fallback_tier == 3


def test_budgets_are_added_changed_and_deleted(admin_client):
    page = Opened(admin_client, "/budgets/new").send(Scope="Key", Name="nobody", Money="12.5")
    assert "$12.50" in page.text
    assert "no key has this name" in page.text
    assert "Give either Money or Tokens" in Opened(admin_client, "/budgets/edit/0").send(Tokens="5").text
    assert "No budgets" in Opened(admin_client, "/budgets/edit/0", "/delete/0").send().text


def test_the_order_of_aliases_is_a_change(admin_client):
    Opened(admin_client, "/models/aliases").send(pattern0="a*", target0="t1", pattern1="*b", target1="t2")
    Opened(admin_client, "/models/aliases").send(pattern0="*b", target0="t2", pattern1="a*", target1="t1")
    assert list(versions.current().config.model_aliases) == ["*b", "a*"]
    assert versions.current().diff == [
        {"path": "ModelAliases (order)", "old": ["a*", "*b"], "new": ["*b", "a*"]}
    ]


def test_an_emptied_setting_takes_its_default(admin_client):
    Opened(admin_client, "/settings/conversation").send(DecayTurns="7", StickToModel=None)
    Opened(admin_client, "/settings/conversation").send(DecayTurns="", IdleTimeout="")
    conversation = versions.current().config.middleware.conversation
    assert (conversation.decay_turns, conversation.stick_to_model) == (3, False)


def test_raw_json_is_applied_or_its_fault_is_placed(admin_client):
    form = Opened(admin_client, "/settings/json")
    assert "line 2, column" in form.send(document='{\n"FallbackTier" 2}').text
    form.send(document=json.dumps(json.loads(form.fields["document"]) | {"FallbackTier": 2}))
    assert versions.current().diff == [{"path": "FallbackTier", "old": 3, "new": 2}]


def test_trying_a_prompt_gives_the_reason_in_words(reader_client):
    assert "matched the route smalltalk" in reader_client.post("/routes/try", {"prompt": GREETING}).text


def test_peoples_text_stays_text(admin_client):
    markup = "</textarea><img src=x>"
    fields = {"Name": "x", "Tier": 1, "Description": markup, "Utterances": [markup]}
    versions.edit(TESTER, lambda config: edits.put(config, edits.ROUTE, fields), source="api", note=markup)
    for url in ("/routes", "/routes/edit/x", "/changes", "/changes/3", "/settings/json"):
        text = admin_client.get(url).text
        assert "&lt;img" in text
        assert markup not in text
