import json

import pytest
from django.core import serializers

from accounts.models import AuditEntry
from core.models import Secret
from core.outbound import LinkLocalAddress, refuse_link_local
from routing.configuration import versions
from routing.configuration.credentials import key_for
from routing.models import ConfigDraft, ConfigVersion
from tests.routing.configuration.conftest import KEY
from tests.routing.configuration.pages import Opened

pytestmark = pytest.mark.usefixtures("configured")

TYPED = "made-up-second-key"
CLOUD = "/models/connectors/edit/cloud"


def key_in_force():
    config = versions.current().config
    return key_for(config.connectors[0], config)


def change_connector(api, **fields):
    loaded = api.get("/api/config").json()
    loaded["config"]["Connectors"][0] |= fields
    return api.put("/api/config", {"config": loaded["config"], "baseVersion": loaded["version"]})


def test_a_key_is_in_no_row_page_or_answer(admin_client, admin_api, caplog):
    Opened(admin_client, CLOUD).send(ApiKey=TYPED)
    Opened(admin_client, "/settings/embeddings").send(ApiKey=TYPED, to_draft="")
    Opened(admin_client, "/settings/secrets").send(name="shared", value=TYPED)
    assert key_in_force() == TYPED

    pages = [CLOUD, "/models", "/settings/json", "/settings/embeddings?draft=1", "/settings/secrets"]
    pages += ["/changes/2", "/changes/3", "/changes/draft"]
    calls = [
        "config",
        "config/versions",
        "config/versions/3",
        "config/draft",
        "config/connectors/cloud",
        "secrets",
    ]
    answers = [*map(admin_client.get, pages), *(admin_api.get(f"/api/{path}") for path in calls)]
    assert {answer.status_code for answer in answers} == {200}
    shown = "".join(answer.text for answer in answers)
    tables = (ConfigVersion, ConfigDraft, AuditEntry, Secret)
    stored = "".join(serializers.serialize("json", table.objects.all()) for table in tables)
    assert not any(key in shown + stored + caplog.text for key in (KEY, TYPED))
    assert "secret:typed" not in shown


def test_a_refusal_does_not_repeat_a_typed_key(admin_client, admin_api):
    form = Opened(admin_client, CLOUD).send(ApiKey=TYPED, Timeout="soon")
    document = json.dumps({"Connectors": [{"Name": "a", "ApiKey": TYPED}]})
    answers = [
        form,
        Opened(admin_client, "/settings/json").send(document=document),
        Opened(admin_client, "/settings/json").send(document=document[:-1]),
        Opened(admin_client, "/settings/secrets").send(name="no spaces", value=TYPED),
        change_connector(admin_api, ApiKey=f"{TYPED}\nmore"),
        change_connector(admin_api, ApiKey=[TYPED]),
        change_connector(admin_api, ApiKey=f"***{TYPED}"),
    ]
    assert not any(TYPED in answer.text for answer in answers)
    assert "Enter the key again" in form.text
    assert (versions.current().number, Secret.objects.count()) == (2, 1)


def test_the_mask_keeps_a_key_only_at_its_address(admin_api, admin_client, keyed_provider):
    assert change_connector(admin_api, Timeout="00:00:30").status_code == 200
    assert key_in_force() == KEY

    elsewhere = keyed_provider.openai_url
    assert list(change_connector(admin_api, BaseUrl=elsewhere).json()["fields"]) == ["Connectors[0].ApiKey"]
    assert list(Opened(admin_client, CLOUD).send(BaseUrl=elsewhere).context["form"].errors) == ["ApiKey"]
    for key in ("***", versions.current().config.connectors[0].api_key):
        connector = {"Name": "cloud", "BaseUrl": elsewhere, "ApiKey": key}
        assert admin_api.post("/api/connectors/test", {"connector": connector}).status_code == 400


def test_a_rollback_brings_back_that_versions_key(admin_api):
    change_connector(admin_api, ApiKey=TYPED)
    admin_api.post("/api/config/versions/2/rollback")
    assert key_in_force() == KEY


def test_only_api_keys_and_listed_variables_are_read(admin_api, monkeypatch, settings):
    monkeypatch.setenv("MADE_UP_API_KEY", "one")
    monkeypatch.setenv("MADE_UP_TOKEN", "two")
    change_connector(admin_api, ApiKey="${env:MADE_UP_API_KEY}")
    assert key_in_force() == "one"
    assert change_connector(admin_api, ApiKey="${env:MADE_UP_TOKEN}").status_code == 400
    settings.READABLE_ENV = ["MADE_UP_TOKEN"]
    change_connector(admin_api, ApiKey="${env:MADE_UP_TOKEN}")
    assert key_in_force() == "two"


def test_a_named_secret_is_replaced_in_place_and_kept_while_in_use(admin_api):
    admin_api.put("/api/secrets/shared", {"value": "one"})
    change_connector(admin_api, ApiKey="${secret:shared}")
    admin_api.put("/api/secrets/shared", {"value": "two"})
    assert key_in_force() == "two"
    assert [row["name"] for row in admin_api.get("/api/secrets").json()["results"]] == ["shared"]
    assert admin_api.delete("/api/secrets/shared").status_code == 409
    change_connector(admin_api, ApiKey="")
    assert admin_api.delete("/api/secrets/shared").status_code == 204


@pytest.mark.parametrize("host", ["169.254.0.7", "fe80::7", "::ffff:169.254.0.7"])
def test_link_local_addresses_are_refused_without_connecting(host):
    with pytest.raises(LinkLocalAddress):
        refuse_link_local(host)
