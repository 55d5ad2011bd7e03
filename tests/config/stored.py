"""The stored installations in tests/fixtures, which every later release must open whole.

`python -m tests.config.stored` fills a new one with synthetic data and stores it under this release's number.
"""

import gzip
import html
import io
import json
import os
import re
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"


def rows_in(backup):
    """By table, each row as a dict."""
    tables = {}
    with gzip.open(backup) as lines:
        for item in map(json.loads, lines):
            if isinstance(item, dict) and "table" in item:
                columns, rows = item["columns"], tables.setdefault(item["table"], [])
            elif isinstance(item, list):
                rows.append(dict(zip(columns, item, strict=True)))
    return tables


def _check_nothing_is_lost(backup):
    """A migration that moves or rewrites data on purpose has to say so here, and check where it went."""
    from config.backup.writing import write_backup

    write_backup(again := io.BytesIO())
    now = rows_in(io.BytesIO(again.getvalue()))
    for table, rows in rows_in(backup).items():
        # A restore writes these two anew.
        if rows and table not in ("core.keycheck", "core.revision"):
            kept = {_comparable({name: row[name] for name in rows[0]}) for row in now[table]}
            assert not {_comparable(row) for row in rows} - kept, f"{table} has lost or changed rows"


def _comparable(row):
    """Ciphertexts change with the secret key, and each database spells JSON in its own way."""

    def read(value):
        try:
            return json.loads(value)
        except (TypeError, ValueError):
            return value

    text = json.dumps({name: read(value) for name, value in row.items()}, sort_keys=True)
    return re.sub(r"gAAAAA[\w=-]+", "", text)


def check_opens_whole(backup):
    """Run this in a process on the installation that `backup` was restored into."""
    from django.test import Client
    from django.utils import timezone

    from accounts import credentials
    from accounts.keys import live_keys
    from core import secrets
    from core.models import Job
    from graders.capture import sorting
    from graders.models import CapturedTurn, Conversation
    from routing.models import ConfigVersion
    from tests.support.installation import run_jobs

    _check_nothing_is_lost(backup)
    assert all(version.config for version in ConfigVersion.objects.all())
    password, token, key = (
        secrets.resolve(f"${{secret:{name}}}", "") for name in ("password", "token", "key")
    )
    assert live_keys().filter(digest=credentials.digest(key)).exists()
    client = Client(SERVER_NAME="localhost")
    assert client.get("/api/me", headers={"Authorization": f"Bearer {token}"}).json()["role"] == "owner"
    assert client.post("/sign-in", {"login": "owner@example.com", "password": password}).status_code == 302
    assert _visit_every_kind_of_page(client) > 60

    turns = CapturedTurn.objects.count()
    sorting.sort_batches(timezone.now())
    run_jobs()
    assert CapturedTurn.objects.count() == turns + 1
    assert Conversation.objects.filter(external_id="uploaded").exists()
    assert not Job.objects.exclude(state="done").exists()


def _visit_every_kind_of_page(client):
    """Follows the portal's links to two pages of each kind, and asks for each of the API's lists."""
    from django.urls import Resolver404, resolve

    described = client.get("/api/schema").json()["paths"]
    waiting = ["/", *(path for path, calls in described.items() if "get" in calls and "{" not in path)]
    seen, visits = set(waiting), Counter()
    for address in waiting:
        try:
            kind = resolve(address.partition("?")[0]).view_name
        except Resolver404:
            continue
        visits[kind] += 1
        # Those pages ask the connector's provider, which is gone, for its models.
        if visits[kind] <= 2 and not kind.startswith("setup-"):
            response = client.get(address)
            assert response.status_code < 500, address
            if "text/html" in response.get("Content-Type", ""):
                links = {html.unescape(link) for link in re.findall(r'href="(/[^"#]*)', response.text)}
                waiting += sorted(links - seen)
                seen |= links
    return len(visits)


def store():
    import django

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for name in [name for name in os.environ if name.startswith("TURNOUT_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(DJANGO_SETTINGS_MODULE="config.settings", TURNOUT_DATA_DIR=folder)
        os.environ["TURNOUT_SECRET_KEY"] = "made up for a stored installation " * 2
        django.setup()
        from config.backup.writing import write_backup
        from tests.config.filling import fill

        fill()
        count = write_backup(backup := io.BytesIO())
    ours = project["tool"]["importlinter"]["root_packages"]
    tables = rows_in(io.BytesIO(backup.getvalue()))
    empty = [table for table, rows in tables.items() if not rows and table.partition(".")[0] in ours]
    assert not empty, f"tests/config/filling.py leaves these tables empty: {empty}"
    FIXTURES.mkdir(exist_ok=True)
    path = FIXTURES / f"{project['project']['version']}.jsonl.gz"
    size = path.write_bytes(gzip.compress(gzip.decompress(backup.getvalue())))
    print(f"Stored {count:,} rows in {path.relative_to(ROOT)} ({size:,} bytes).")


if __name__ == "__main__":
    store()
