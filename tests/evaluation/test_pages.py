import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from evaluation import Case, sets
from routing.configuration import versions
from tests.support.installation import GREETING, OFF_TOPIC, ladder, model, run_jobs

NEAR_GREETING = "good morning to the whole night shift"
MARKUP = "<img src=x onerror=alert(1)>"


def test_label_run_calibrate_and_apply_change_how_the_next_prompt_is_routed(
    installation, worker, provider, browse, owner
):
    installation.configure(**ladder(provider.openai_url))
    first = installation.chat(NEAR_GREETING)
    assert installation.entry(first).model == "t3"

    page = browse(owner, url=installation.url)
    page.goto("/activity")
    page.get_by_role("link", name="Label").first.click()
    page.get_by_label("Tier it needs").fill("1")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Evaluate").click()
    page.get_by_role("button", name="Run", exact=True).click()
    page.locator("#misrouted").get_by_text(NEAR_GREETING).wait_for()
    page.get_by_role("button", name="Run and calibrate").click()
    page.locator("#calibration .main-svg").first.wait_for()
    page.reload()
    page.get_by_role("button", name="Use recommended values").click()
    with page.expect_navigation():
        page.get_by_role("button", name="Apply").click()

    assert installation.chat("good morning to the whole crew").headers["x-prompt-route-model"] == "t1"


def test_the_label_form_flags_a_cut_or_masked_preview_and_keeps_local_only(
    installation, provider, admin_client
):
    installation.configure(**ladder(provider.openai_url) | {"Models": [model("own", 4, IsLocal=True)]})
    key = installation.add_key("clinic", local_only=True)
    entry = installation.entry(installation.chat("password=made-up-1234 " + "and so on " * 30, key=key))
    address, label = f"/activity/{entry.id}/label", {"prompt": "two\r\nlines", "tier": 2, "to_set": "on"}
    shown = admin_client.get(address).text
    assert "cut short" in shown and "was masked" in shown

    with_route = label | {"to_route": "on", "new_route": "clinic"}
    assert "every member can read" in admin_client.post(address, with_route).text
    assert not sets.own_labels().exists()
    assert admin_client.post(address, with_route | {"allow_local_only": "on"}).status_code == 302
    assert sets.cases_of(sets.own_labels()) == [Case("two\nlines", 2, "clinic", local_only=True)]
    created = versions.current().config.routes[-1]
    assert (created.tier, created.local_only, created.utterances) == (2, True, ("two\nlines",))


def test_the_label_form_masks_a_credential_that_activity_kept(installation, cloud, admin_client):
    installation.configure(State={"StorePrompts": "On"})
    entry = installation.entry(installation.chat("log in with password=made-up-1234"))
    shown = admin_client.get(f"/activity/{entry.id}/label").text
    assert "made-up-1234" in entry.preview and "made-up-1234" not in shown and "was masked" in shown


def test_add_to_route_runs_the_set_again(configure, actor, admin_client):
    sets.add(actor, [Case(OFF_TOPIC, 1, "smalltalk")])
    address = f"/evaluate/cases/{sets.digest_of(OFF_TOPIC)}/add-to-route"
    form = {"tier": 1, "to_route": "on"}
    assert "would get tier 4, not 1" in admin_client.post(address, form | {"route": "design"}).text
    assert admin_client.post(address, form | {"route": "smalltalk"})["Location"] == "/evaluate"
    assert "Waiting for a worker" in admin_client.get("/evaluate").text
    run_jobs()
    result = admin_client.get("/evaluate").context["result"]
    assert (result["accuracy"], result["unseen"]["n"]) == (1, 0)


def test_an_import_names_its_bad_lines(configure, admin_client):
    def upload(content):
        form = {"file": SimpleUploadedFile("set.csv", content), "mode": "add"}
        return admin_client.post("/evaluate/set/import", form).text

    assert "line 3: tier" in upload(b"prompt,tier\none,1\ntwo,\n")
    upload(b"prompt,tier\none,1\ntwo,2\n")
    assert "Added 2 cases" in admin_client.get("/evaluate/set").text


@pytest.mark.parametrize("member", ["admin_client", "reader_client"])
def test_every_tab_shows_before_and_after_its_run_and_text_stays_text(
    configure, actor, admin_client, member, request
):
    client = request.getfixturevalue(member)
    tabs = ["/evaluate", "/evaluate/set", "/evaluate/health", "/evaluate/learn", "/evaluate/compare"]
    assert [client.get(tab).status_code for tab in tabs] == [200] * 5

    sets.add(actor, [Case(MARKUP, 1, "smalltalk", note=MARKUP), Case(GREETING, 4, MARKUP)])
    admin_client.post("/evaluate/run", {"calibrate": "1"})
    admin_client.post("/evaluate/learn/run")
    admin_client.post("/evaluate/compare/new", {"Provider": "Hashing"})
    client.post("/evaluate/health/run")
    run_jobs()
    expected = ["&lt;img", "&lt;img", "Few utterances", "1 utterance to add", "Candidate"]
    for tab, words in zip(tabs, expected, strict=True):
        shown = client.get(tab).text
        assert words in shown and MARKUP not in shown
