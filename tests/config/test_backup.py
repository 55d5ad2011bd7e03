import gzip
import io
import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection, models
from hypothesis import given
from hypothesis import strategies as st

from config.backup import cells
from config.backup.writing import write_backup
from core import secrets
from tests.config.command import Turnout
from tests.config.stored import FIXTURES, rows_in
from tests.support.installation import GREETING

FILL = r"""
import datetime
from django.utils import timezone
from accounts import keys, members
from accounts.audit import Actor
from core import journal, secrets
from core.models import Job, Secret
from feedback.models import WaitingAnswer
from graders.agents import create_agent
from routing.configuration import versions
from routing.models import EmbeddedText

actor, now = Actor.command_line(), timezone.now()
versions.apply(actor, {"Embeddings": {"Provider": "Hashing"}}, source="api")
members.invite(actor, "owner@example.com", "owner")
keys.create_key(actor, "app", tokens_per_minute=10**10)
create_agent(actor, "helpdesk", outcomes=[])
secrets.store("cloud", "made-up-provider-key")
Secret.objects.update(updated_at=now - datetime.timedelta(days=9))
EmbeddedText.objects.create(digest="d", vector=bytes(range(256)))
WaitingAnswer.objects.create(id="w", ciphertext="for the judge alone", expires_at=now)
arguments = {"text": "naïve \\u0000 🚂", "sealed": secrets.encrypt("inside JSON"), "big": 2**70}
Job.objects.create(kind="any", state="done", arguments=arguments, error="a\0b", expires_at=now)
entry = dict(created_at=now.timestamp(), client="app", protocol="chat", config_version=1, outcome="answered")
journal.append("activity", entry | {"id": "1", "status": 200, "cost": 0.1})
journal.drain()
journal.append("sample", {"id": "1", "sealed": "for the judge alone", "until": 0, "limit": 1})
journal.append("activity", entry | {"id": "1", "status": 200, "cost": 0.1})
journal.append("activity", entry | {"id": "2", "status": 200, "cost": 0.2})
"""
READ = """
import json
from accounts import keys
from accounts.audit import Actor
from core import secrets
from core.models import Job
from routing.models import UsageTotal

job = Job.objects.get(kind="any")
print(json.dumps({
    "secret": secrets.resolve("${secret:cloud}", ""),
    "sealed": secrets.decrypt(job.arguments.pop("sealed")),
    "job": [job.arguments, job.error, job.result],
    "requests": UsageTotal.objects.get(span="day").requests,
    "next key": keys.create_key(Actor.command_line(), "another")[0].pk,
}))
"""


@pytest.fixture(scope="module")
def backup(tmp_path_factory, initialised_data):
    source = Turnout(tmp_path_factory.mktemp("source"))
    shutil.copytree(initialised_data, source.data)
    source.python(FILL)
    # A writer in mid-transaction neither holds the backup up nor shows in it.
    with closing(sqlite3.connect(source.data / "turnout.sqlite3")) as writer:
        writer.execute("DELETE FROM accounts_gatewaykey")
        done = source("backup", "first.jsonl.gz")
    assert done.returncode == 0, done.stderr
    return source.folder / "first.jsonl.gz"


def rewritten(backup, target, change):
    lines = [json.loads(line) for line in gzip.decompress(backup.read_bytes()).splitlines()]
    target.write_bytes(gzip.compress("".join(f"{json.dumps(line)}\n" for line in change(lines)).encode()))
    return target


def test_a_backup_is_private_and_holds_no_text_for_the_judge(backup):
    assert backup.stat().st_mode & 0o077 == 0
    assert len(rows_in(backup)["accounts.gatewaykey"]) == 1
    assert b"for the judge alone" not in gzip.decompress(backup.read_bytes())


def test_an_installation_moves_to_postgresql_under_a_new_key_and_back(backup, host, database_url):
    team = host(DATABASE_URL=database_url, SECRET_KEY="made up for the team " * 3)
    restored = team("restore", backup)
    assert "U+FFFD in 1 values" in restored.stdout, restored.stderr
    assert json.loads(team.python(READ)) == {
        "secret": "made-up-provider-key",
        "sealed": "inside JSON",
        "job": [{"text": "naïve \\u0000 🚂", "big": 2**70}, "a\ufffdb", None],
        "requests": 2,
        "next key": 2,
    }

    assert team("backup", "second.gz").returncode == 0
    embedded = host()
    assert embedded("restore", team.folder / "second.gz").returncode == 0
    assert embedded("backup", "third.gz").returncode == 0
    before, after = rows_in(backup), rows_in(embedded.folder / "third.gz")
    assert before["core.secret"][0]["updated_at"] == after["core.secret"][0]["updated_at"]
    for table in (
        "routing.embeddedtext",
        "routing.configversion",
        "accounts.member",
        "evaluation.storedcase",
    ):
        assert sorted(map(str, before[table])) == sorted(map(str, after[table])) != []


def test_a_restore_overwrites_nothing_and_a_failed_one_changes_nothing(backup, turnout):
    (cut := turnout.folder / "cut.gz").write_bytes(backup.read_bytes()[:-300])
    newer = rewritten(
        backup,
        turnout.folder / "newer.gz",
        lambda lines: [lines[0] | {"migrations": [["core", "9999_later"]]}],
    )
    (other := turnout.folder / "other.txt").write_text("{}")

    def dump():
        with closing(sqlite3.connect(turnout.data / "turnout.sqlite3")) as database:
            return list(database.iterdump())

    before = dump()
    for file, message in [(cut, "cut short"), (newer, "newer release"), (other, "not a file that")]:
        assert message in turnout("restore", file).stderr
    assert dump() == before

    assert turnout("restore", backup).returncode == 0
    assert "is in use" in turnout("restore", backup).stderr


def test_a_backup_from_before_a_migration_is_restored_at_its_own_schema_and_then_upgraded(backup, fresh):
    def as_of_an_older_release(lines):
        """Without the sessions table, and without the last changes to Django's own."""
        newer = [
            one
            for one in lines[0]["migrations"]
            if one[0] == "sessions" or (one[0] == "auth" and one[1] > "0010")
        ]
        assert len(newer) > 2
        lines[0]["migrations"] = [one for one in lines[0]["migrations"] if one not in newer]
        return lines

    restored = fresh("restore", rewritten(backup, fresh.folder / "older.gz", as_of_an_older_release))
    assert restored.returncode == 0, restored.stderr
    assert json.loads(fresh.python(READ))["secret"] == "made-up-provider-key"


# The mark brings it into the run on PostgreSQL.
@pytest.mark.django_db
@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("*.jsonl.gz")), ids=lambda path: path.name)
def test_every_stored_installation_opens_whole(fixture, host, request):
    is_team = connection.vendor == "postgresql"
    turnout = host(DATABASE_URL=request.getfixturevalue("database_url") if is_team else "")
    restored = turnout("restore", fixture)
    assert restored.returncode == 0, restored.stderr
    turnout.python(f"from tests.config import stored; stored.check_opens_whole({str(fixture)!r})")


def test_a_backup_sees_one_moment_while_requests_go_on(installation, cloud, tmp_path):
    class Interrupted(io.BytesIO):
        def write(self, data):
            # The first bytes come before the snapshot; the next ones, in the middle of it.
            if self.tell() > 20 and len(cloud.requests) == 1:
                assert installation.chat(GREETING).status_code == 200
                stored.submit(lambda: (installation.activity(), connection.close())).result()
            return super().write(data)

    installation.entry(installation.chat(GREETING))
    for number in range(400):
        secrets.store(f"filler-{number}", "enough to fill the compressor's buffer" * 9)
    with ThreadPoolExecutor(1) as stored:
        write_backup(target := Interrupted())

    tables = rows_in(io.BytesIO(target.getvalue()))
    assert len(installation.activity()) == 2
    assert [len(tables["routing.activity"]), tables["routing.usagetotal"][0]["requests"]] == [1, 1]


@given(st.text(), st.binary())
def test_only_what_the_old_key_encrypted_is_encrypted_anew(text, secret):
    read = cells.Reader("the old key").of(models.JSONField())
    ours, foreign = (secrets.cipher(key).encrypt(secret).decode() for key in ("the old key", "another"))
    moved = json.loads(read(json.dumps([text, ours, foreign])))
    assert moved[0] == (text if connection.vendor == "sqlite" else text.replace("\0", "\ufffd"))
    assert (secrets.decrypt_bytes(moved[1]), moved[2]) == (secret, foreign)
