import json

from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from tests.support.agents import add_conversation, exchange
from tests.support.installation import run_jobs

MARKUP = "<img src=x onerror=alert(1)>"
CALL = {"id": "1", "type": "function", "function": {"name": "track_parcel", "arguments": '{"number": 4}'}}
WITH_TOOL = [
    {"role": "user", "content": MARKUP},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "held at customs"},
    {"role": "assistant", "content": "It was delivered."},
]


def test_a_reviewer_works_through_the_queue_from_the_keyboard(browse, reviewer, agent):
    for name in "ab":
        add_conversation(agent, name, WITH_TOOL)
    page = browse(reviewer)
    page.goto("/")
    with page.expect_navigation():
        page.get_by_role("link", name="Start reviewing").click()
    expect(page.get_by_text(MARKUP)).to_be_visible()
    result = page.locator("pre", has_text="held at customs")
    expect(result).to_be_hidden()
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(result).to_be_visible()

    page.keyboard.type("fSays delivered, but it is stuck.")
    page.keyboard.press("Escape")
    page.keyboard.type("oMisread tool, false claim")
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")
    page.keyboard.press("p")
    page.keyboard.press("Enter")

    expect(page.get_by_text("Nothing else is waiting")).to_be_visible()
    assert list(agent.reviews.order_by("pk").values_list("verdict", "critique", "codes")) == [
        ("fail", "Says delivered, but it is stuck.", ["misread tool", "false claim"]),
        ("pass", "", []),
    ]


def test_an_admin_adds_an_agent_and_uploads_a_file_with_its_own_field_names(browse, admin, tmp_path):
    file = tmp_path / "log.json"
    file.write_text(json.dumps([{"ticket": 1, "log": exchange(), "ok": "yes"}, {"ticket": 2}], indent=1))
    page = browse(admin)
    page.goto("/agents")
    page.get_by_role("link", name="New agent").click()
    page.get_by_label("Name").fill("desk")
    page.get_by_label("yes is good").fill("resolved")
    page.get_by_role("button", name="Add agent").click()
    page.get_by_role("link", name="Import conversations").click()
    page.get_by_label("File").set_input_files(file)
    page.get_by_text("names its fields differently").click()
    for label, path in {"Id": "ticket", "Messages": "log", "Outcomes": "resolved=ok"}.items():
        page.get_by_label(label, exact=True).fill(path)
    page.get_by_role("button", name="Import conversations").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    run_jobs()
    expect(page.get_by_text('The row has no "log"')).to_be_visible(timeout=15_000)
    page.goto("/agents/desk/conversations?q=depot")
    expect(page.get_by_text("resolved: yes").last).to_be_visible()


def test_an_import_of_conversations_leads_to_the_queue(admin_client, agent):
    file = SimpleUploadedFile("log.csv", b"Id;Question;Reply\r\n1;Hello?;Hello.\r\n")
    admin_client.post("/agents/helpdesk/import", {"file": file, "prompt": "Question", "answer": "Reply"})
    run_jobs()
    assert "Start reviewing" in admin_client.get("/agents/helpdesk/import").text


def test_a_review_is_tied_to_the_turns_that_were_on_the_page(reviewer_client, agent):
    pk = add_conversation(agent, "a").pk
    add_conversation(agent, "a", exchange() * 2)
    reviewer_client.post(f"/agents/helpdesk/conversations/{pk}", {"verdict": "pass", "turns": 2})
    assert agent.reviews.get().turns == 2


def test_saving_settings_keeps_what_was_not_changed(admin_client, agent):
    form = admin_client.get("/agents/helpdesk/settings").context["form"]
    admin_client.post(
        "/agents/helpdesk/settings", {field.name: field.value() for field in form} | {"allowance": 5}
    )
    outcomes = agent.outcomes
    agent.refresh_from_db()
    assert (agent.allowance, agent.held_out_share, agent.outcomes) == (5, 0.5, outcomes)
