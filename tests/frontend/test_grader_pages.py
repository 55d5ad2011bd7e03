import json

from playwright.sync_api import expect

from graders.criteria import approve_criteria
from tests.support.agents import exchange
from tests.support.browser import follow
from tests.support.graders import (
    INSULT,
    POLITE,
    RUDE,
    add_answers,
    add_labels,
    ids_in,
    published_grader,
    scripted_grader,
)
from tests.support.installation import TESTER, run_jobs

MARKUP = "<b>Rudeness</b>"


def scripted_model(request):
    if '"categories"' in request.system_text:
        return json.dumps({"categories": [RUDE, {"key": "vague", "name": "Vague", "definition": "Unclear."}]})
    return '{"keys": ["rude"]}' if '"keys"' in request.system_text else scripted_grader(request)


def test_from_an_import_to_a_published_grader_and_its_calibration(
    cloud, browse, agent, admin, reviewer, tmp_path
):
    cloud.respond = scripted_model
    names = ids_in("held out", 60, "chat") + ids_in("build", 4, "chat")
    rude = set(names[::3])
    conversations = [
        {
            "id": name,
            "messages": exchange(f"Where is {name}?", INSULT if name in rude else POLITE),
            "metadata": {"desk": len(name)},
            "outcomes": {"resolved": name not in rude},
        }
        for name in names
    ]
    reviews = [
        {"conversation": name, "verdict": "fail" if name in rude else "pass", "critique": f"On {name}."}
        for name in names[1:]
    ]
    page = browse(admin)

    def work(button):
        page.get_by_role("button", name=button).click()
        expect(page.get_by_text("Waiting for a worker")).to_be_visible()
        run_jobs()
        expect(page.locator(".job")).to_be_hidden(timeout=30_000)

    for kind, rows in (("conversations", conversations), ("reviews", reviews)):
        (tmp_path / "rows.json").write_text(json.dumps(rows))
        page.goto(f"/agents/helpdesk/import?kind={kind}")
        page.get_by_label("File").set_input_files(tmp_path / "rows.json")
        work(f"Import {kind}")

    # The sixtieth held-out label.
    desk = browse(reviewer)
    desk.goto("/agents/helpdesk/review")
    expect(desk.get_by_text(f"Where is {names[0]}?")).to_be_visible()
    desk.keyboard.type("fSent them away.")
    with desk.expect_navigation():
        desk.keyboard.press("Control+Enter")
    desk.get_by_role("link", name="Categories", exact=True).click()
    expect(desk.get_by_text("No failure categories yet")).to_be_visible()
    expect(desk.get_by_role("button", name="Group failures")).to_have_count(0)

    page.get_by_role("link", name="Categories", exact=True).click()
    work("Group failures")
    page.get_by_role("link", name="Edit and approve").click()
    page.get_by_label("Name").first.fill(MARKUP)
    page.get_by_label("Critical").first.check()
    page.get_by_label("Remove").last.check()
    page.get_by_role("button", name="Add a category").click()
    expect(page.get_by_label("Name")).to_have_count(3)
    page.get_by_role("button", name="Approve version 1").click()
    expect(page.get_by_text("Every critique is mapped")).to_be_visible()

    page.get_by_role("link", name="Go to graders").click()
    page.get_by_role("link", name="Write draft").click()
    page.get_by_label("Model").select_option("t1")
    page.get_by_label("Text or tool name").fill("depot")
    page.get_by_label("The agent").select_option("says")
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_text("for about 40 calls")).to_be_visible()
    work("Run alignment")
    page.get_by_role("link", name="Publish", exact=True).click()
    expect(page.get_by_text("catches 20 of 20 fails")).to_be_visible()
    follow(page.get_by_role("button", name="Publish grader"))
    page.get_by_role("button", name="Backfill", exact=True).click()
    work("Start backfill")
    expect(page.get_by_text("22 of 64")).to_be_visible()

    page.get_by_role("link", name="Calibration", exact=True).click()
    expect(page.locator(".chart").first.locator("svg text", has_text=MARKUP)).to_be_visible(timeout=30_000)
    expect(page.get_by_text("Worse after a fail")).to_have_count(2)
    expect(page.get_by_text("associations, not causes")).to_be_visible()
    page.get_by_label("Stratify by").select_option("desk")
    expect(page.get_by_text("with desk held fixed").first).to_be_visible()


def test_only_those_who_may_see_them_get_critiques_and_verdicts(
    agent, admin_client, reviewer_client, reader_client
):
    approve_criteria(TESTER, agent, [RUDE])
    [earlier, *_] = add_labels(agent)
    add_labels(agent, 1, 0, prefix="subtle", answer=POLITE)
    published_grader(agent)
    [live] = add_answers(agent, {"live": INSULT})
    run_jobs()

    base = "/agents/helpdesk"
    secrets = {
        f"{base}/graders/rude": "Brushed off subtle",
        f"{base}/graders/overall": "Brushed off subtle",
        f"{base}/graders/rude/verdicts": "The agent said",
        f"{base}/conversations/{live.pk}": "The agent said",
    }
    for address, secret in secrets.items():
        assert secret in admin_client.get(address).text
        assert secret not in reviewer_client.get(address).text + reader_client.get(address).text
    assert reader_client.get(f"{base}/graders").status_code == 200
    unseen = agent.conversations.get(external_id=earlier)
    assert "A backfill grades it" in admin_client.get(f"{base}/conversations/{unseen.pk}").text


def test_a_refusal_lands_on_its_own_row_when_an_earlier_one_is_removed(agent, admin_client):
    rows = [RUDE | {"remove": "on"}, {"name": "Late", "definition": ""}]
    sent = {
        f"categories[{index}].{part}": value for index, row in enumerate(rows) for part, value in row.items()
    }
    form = admin_client.post("/agents/helpdesk/categories/edit", sent).context["form"]
    assert list(form.errors) == ["categories[1].definition"]
