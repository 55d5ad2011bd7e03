"""What holds for every endpoint of the admin API."""

import base64
import json
import socket
from datetime import UTC, datetime, timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError, connection
from django.test import Client
from hypothesis import given
from hypothesis import strategies as st

from accounts.models import AuditEntry, GatewayKey
from accounts.tokens import create_token
from core.paging import slice_after
from core.uploads import MOST_UPLOAD_BYTES

pytestmark = pytest.mark.urls("tests.frontend.samples")


def send(client, body, content_type="application/json"):
    return client.generic("POST", "/api/orders", body, content_type)


def test_fields_are_camel_case_and_free_form_keys_stay_as_sent(reader_api):
    body = {"lineItems": [{"unitPrice": 2}], "freeForm": {"snake_key": {"PascalKey": 1}}}

    assert reader_api.post("/api/orders", body).json() == {
        **body,
        "byName": {"left_one": {"unitPrice": None}},
        "mood": "calm",
        "itemCount": 1,
    }


def test_a_refusal_names_the_path_of_each_faulty_field(reader_api):
    response = reader_api.post("/api/orders", {"lineItems": [{"unitPrice": 1}, {"unitPrice": -1}, {}]})

    assert response.status_code == 400
    assert response.json()["fields"] == {
        "lineItems[1].unitPrice": "Too low.",
        "lineItems[2].unitPrice": "This field is required.",
    }


def test_a_field_in_the_wrong_case_is_refused_rather_than_ignored(admin_api):
    response = admin_api.post("/api/keys", {"name": "clinic", "local_only": True})

    assert list(response.json()["fields"]) == ["localOnly"]
    assert not GatewayKey.objects.exists()


@pytest.mark.parametrize(
    ("kind", "status"), [("Refused", 400), ("NotFound", 404), ("Conflict", 409), ("TooLarge", 413)]
)
def test_an_actions_refusal_keeps_its_status_and_words(reader_api, kind, status):
    response = reader_api.get(f"/api/refuse/{kind}")

    assert (response.status_code, response.json()) == (status, {"error": "Because.", "fields": {}})


@pytest.mark.parametrize("path", ["/api/nothing", "/api/keys/", "/api/keys/" + "9" * 30, "/api/jobs/1"])
def test_an_unknown_address_is_a_json_404(owner_api, path):
    response = owner_api.get(path)

    assert response.status_code == 404
    assert "nothing at this address" in response.json()["error"]


def test_a_method_without_a_rule_is_denied_even_to_an_owner(owner_api):
    assert [owner_api.generic(method, "/api/unruled").status_code for method in ("GET", "POST", "PUT")] == [
        200,
        403,
        405,
    ]


@pytest.mark.parametrize(("levels", "status"), [(200, 200), (201, 400), (100_000, 400)])
def test_json_may_be_200_levels_deep(reader_api, levels, status):
    response = send(reader_api, '{"freeForm":' + "[" * (levels - 1) + "]" * (levels - 1) + "}")

    assert response.status_code == status
    assert status == 200 or "200 levels" in response.json()["error"]


@pytest.mark.parametrize(
    "body", ["{", "[]", "null", "7", '{"freeForm": NaN}', '{"freeForm": "\\ud800"}', b"\xff"]
)
def test_a_body_that_cannot_be_read_is_a_400(reader_api, body):
    assert send(reader_api, body).status_code == 400


def test_json_is_read_whatever_its_label_and_with_a_byte_order_mark(reader_api):
    response = send(reader_api, '\ufeff{"freeForm": 1}'.encode(), "application/x-www-form-urlencoded")

    assert response.json()["freeForm"] == 1


def test_u0000_is_refused_with_its_place(owner_api):
    assert list(owner_api.post("/api/orders", {"freeForm": {"a": ["", "\0"]}}).json()["fields"]) == [
        "freeForm.a[1]"
    ]
    assert owner_api.get("/api/audit?actor=%00").status_code == 400
    assert owner_api.get("/api/refuse/a%00").status_code == 400
    assert owner_api.post("/api/orders", {"freeForm": "\\u0000 is only spelt out here"}).status_code == 200


def test_an_upload_arrives_unparsed_as_the_body_or_as_a_file(reader, reader_api):
    lines = '{"a": 1}\n{"a": 2}\n'
    session = Client(enforce_csrf_checks=True)
    session.force_login(reader)
    session.cookies["csrftoken"] = csrf = "a" * 32

    responses = [
        session.put("/api/orders", lines, "application/json", headers={"X-CSRFToken": csrf}),
        reader_api.put(
            "/api/orders", {"file": SimpleUploadedFile("a.jsonl", lines.encode())}, format="multipart"
        ),
    ]

    assert [response.json() for response in responses] == [{"text": lines}] * 2


def test_a_chunked_body_is_read_and_an_oversized_one_is_refused(installation, actor, owner):
    headers = {"Authorization": f"Bearer {create_token(actor, owner, 'script')[1]}"}
    chunked = installation.http.post("/api/orders", content=iter([b'{"freeForm"', b": 5}"]), headers=headers)
    assert chunked.json()["freeForm"] == 5

    endless = installation.http.put(
        "/api/orders", content=(bytes(2**20) for _ in range(201)), headers=headers
    )
    assert (endless.status_code, "200 MiB" in endless.text) == (413, True)

    with socket.create_connection(("127.0.0.1", installation.port), timeout=10) as announced:
        head = (
            f"PUT /api/orders HTTP/1.1\r\nHost: localhost\r\nContent-Length: {MOST_UPLOAD_BYTES + 1}\r\n\r\n"
        )
        announced.sendall(head.encode())
        assert announced.recv(100).startswith(b"HTTP/1.1 413")


def test_long_work_answers_202_with_a_job_to_follow(admin_api):
    started = admin_api.patch("/api/orders")

    assert started.status_code == 202
    job = admin_api.get(f"/api/jobs/{started.json()['job']}").json()
    assert (job["state"], job["done"], job["result"]) == ("queued", 0, None)


def test_next_leads_through_a_list_once_while_rows_are_added(admin_api):
    AuditEntry.objects.bulk_create(AuditEntry(action="sample.made", target=str(n)) for n in range(7))
    seen, url = [], "/api/audit?action=sample.made&limit=3"
    while url:
        page = admin_api.get(url).json()
        seen += [entry["target"] for entry in page["results"]]
        AuditEntry.objects.create(action="sample.made", target="later")
        url = page["next"]

    assert seen == list("6543210")


@pytest.mark.parametrize("position", [7, None, [], ["x"], [1], [["1"]], ["1", "2"], ["\0"], {"a": 1}])
def test_a_cursor_from_elsewhere_is_a_400(admin_api, position):
    cursor = base64.urlsafe_b64encode(json.dumps(position).encode()).decode()

    assert list(admin_api.get("/api/audit", {"cursor": cursor}).json()["fields"]) == ["cursor"]


@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["", "a", "b"])), max_size=12),
    st.sampled_from([("-at", "-id"), ("at", "-id"), ("actor", "-at", "id")]),
    st.integers(1, 5),
)
def test_pages_join_up_to_the_whole_list_whatever_the_ties(db, rows, ordering, size):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    AuditEntry.objects.all().delete()
    AuditEntry.objects.bulk_create(
        AuditEntry(at=start + timedelta(microseconds=n), actor=who) for n, who in rows
    )
    ordered = AuditEntry.objects.order_by(*ordering)
    page = slice_after(ordered, None, size)
    seen = page.rows
    while page.next_cursor:
        page = slice_after(ordered, page.next_cursor, size)
        seen += page.rows

    assert seen == list(ordered)


def test_while_the_database_is_down_calls_are_told_so(owner_api):
    def down(*_):
        raise OperationalError

    owner_api.raise_request_exception = False
    with connection.execute_wrapper(down):
        response = owner_api.get("/api/keys")
    assert (response.status_code, "database" in response.json()["error"]) == (503, True)
