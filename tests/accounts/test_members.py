from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import connection, transaction
from hypothesis import given
from hypothesis import strategies as st

from accounts import links, members
from accounts.audit import Actor
from accounts.models import AuditEntry, Member, Role
from core.errors import Refused
from tests.support.members import PASSWORD, make_member


def owners():
    return Member.objects.current().filter(role=Role.OWNER)


def test_an_owner_invites_changes_and_removes_a_member_and_each_step_is_audited(owner_api):
    invited = owner_api.post("/api/members", {"email": "New@Example.com", "role": "read-only"}).json()
    address = f"/api/members/{invited['member']['id']}"

    changed = owner_api.patch(address, {"isReviewer": True}).json()
    assert (changed["email"], changed["role"], changed["isReviewer"]) == (
        "new@example.com",
        "read-only",
        True,
    )
    assert owner_api.delete(address).status_code == 204
    assert owner_api.get(address).status_code == 404

    entries = owner_api.get("/api/audit?target=new@").json()["results"]
    assert [entry["action"] for entry in entries] == ["member.remove", "member.change", "member.invite"]
    assert {(entry["actor"], entry["token"]) for entry in entries} == {("owner@example.com", "tests")}


def test_inviting_a_member_again_changes_nothing(owner_api, admin, admin_client):
    response = owner_api.post("/api/members", {"email": "ADMIN@example.com", "role": "owner"})

    assert "already a member" in response.json()["fields"]["email"]
    assert admin_client.get("/api/me").json()["role"] == "admin"


def test_only_owners_manage_members_and_issue_links(admin_api, admin_client, admin, owner):
    responses = [
        admin_api.post("/api/members", {"email": "new@example.com", "role": "owner"}),
        admin_api.patch(f"/api/members/{admin.pk}", {"role": "owner"}),
        admin_api.post(f"/api/members/{owner.pk}/link"),
        admin_client.post("/members", {"email": "new@example.com", "role": "owner"}),
        admin_client.post(f"/members/{admin.pk}", {"role": "owner"}),
        admin_client.post(f"/members/{owner.pk}/link"),
    ]

    assert {response.status_code for response in responses} == {403}


def test_the_last_owner_cannot_be_removed_or_demoted(owner, owner_api, owner_client):
    assert owner_api.delete(f"/api/members/{owner.pk}").status_code == 409
    assert owner_api.patch(f"/api/members/{owner.pk}", {"role": "admin"}).status_code == 409
    assert "last owner" in owner_client.post(f"/members/{owner.pk}", {"role": "admin"}).text
    assert list(owners()) == [owner]


def test_an_owner_can_step_down_once_their_successor_has_joined(actor, owner, owner_api):
    link = members.invite(actor, "next@example.com", "owner")
    assert "accepts their invitation" in owner_api.delete(f"/api/members/{owner.pk}").json()["error"]

    links.redeem(link.path.rpartition("/")[2], PASSWORD)

    assert owner_api.patch(f"/api/members/{owner.pk}", {"role": "admin"}).status_code == 200
    assert owner_api.get("/api/members").status_code == 403


def test_links_end_when_their_issuer_stops_being_an_owner(client, actor, owner):
    leaving = make_member("leaving@example.com", Role.OWNER)
    kept = [
        members.invite(Actor.of(leaving), "spare@example.com", "owner"),
        members.renew_link(Actor.of(leaving), owner.pk),
    ]

    members.change_member(actor, leaving.pk, role="admin")

    assert [client.get(link.path).status_code for link in kept] == [404, 404]


def test_nothing_a_removed_member_held_works_even_after_a_new_invitation(
    client, actor, admin, admin_client, admin_api
):
    link = members.renew_link(actor, admin.pk)

    members.remove_member(actor, admin.pk)
    assert admin_api.get("/api/me").status_code == 401
    members.invite(actor, admin.email, "admin")

    assert admin_api.get("/api/me").status_code == 401
    assert admin_client.get("/api/me").status_code == 401
    assert client.get(link.path).status_code == 404
    assert client.post("/sign-in", {"login": admin.email, "password": PASSWORD}).status_code == 200


@pytest.mark.django_db(transaction=True)
def test_owners_who_all_leave_at_once_leave_one_behind():
    def leave(member):
        with suppress(Refused):
            members.remove_member(Actor.of(member), member.pk)
        connection.close()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(leave, [make_member(f"owner-{n}@example.com", Role.OWNER) for n in range(4)]))

    assert owners().count() == 1


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([*Role.values, "remove"])), max_size=10))
def test_no_series_of_changes_leaves_no_owner_or_an_entry_for_a_refused_change(db, steps):
    with transaction.atomic():
        team = [make_member(f"owner-{n}@example.com", Role.OWNER) for n in range(3)]
        for index, change in steps:
            entries = AuditEntry.objects.count()
            try:
                if change == "remove":
                    members.remove_member(Actor.command_line(), team[index].pk)
                else:
                    members.change_member(Actor.command_line(), team[index].pk, role=change)
            except Refused:
                assert AuditEntry.objects.count() == entries
            assert owners().exists()
        transaction.set_rollback(True)
