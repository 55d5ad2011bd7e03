"""The stored installations in tests/fixtures, which every later release must open whole.

    TURNOUT_DATA_DIR=FOLDER python -m tests.config.stored 0.1.0

stores the installation in FOLDER under that name. It is committed with its secrets, so fill it with made-up data.
"""

import gzip
import html
import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"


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


def check_opens_whole(backup):
    """Run this in a process on the installation that `backup` was restored into."""
    from django.apps import apps

    from core import secrets
    from core.models import Secret
    from routing.models import ConfigVersion

    models = {model._meta.label_lower: model for model in apps.get_models(include_auto_created=True)}
    for table, rows in rows_in(backup).items():
        if rows:
            assert table in models, f"{table} is gone: check here that its rows have been carried over"
            assert len(list(models[table]._base_manager.all())) >= len(rows), f"{table} has lost rows"
    assert all(version.config for version in ConfigVersion.objects.all())
    assert all(secrets.decrypt(secret.ciphertext) for secret in Secret.objects.all())
    assert _visit_every_kind_of_page() > 30


def _visit_every_kind_of_page():
    """Follows the portal's links as an owner, to two pages of each kind, and asks for each of the API's lists."""
    from django.test import Client
    from django.urls import Resolver404, resolve

    from accounts.models import Member, Role

    client = Client(SERVER_NAME="localhost")
    client.force_login(Member.objects.current().filter(role=Role.OWNER).first())
    described = client.get("/api/schema").json()["paths"]
    waiting = ["/", *(path for path, calls in described.items() if "get" in calls and "{" not in path)]
    seen, visits = set(waiting), Counter()
    for address in waiting:
        try:
            kind = resolve(address.partition("?")[0]).view_name
        except Resolver404:
            continue
        visits[kind] += 1
        if visits[kind] <= 2:
            response = client.get(address)
            assert response.status_code < 500, address
            if "text/html" in response.get("Content-Type", ""):
                links = {html.unescape(link) for link in re.findall(r'href="(/[^"#]*)', response.text)}
                waiting += sorted(links - seen)
                seen |= links
    return len(visits)


def store(name):
    import django
    from django.core.management import call_command

    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()
    FIXTURES.mkdir(exist_ok=True)
    call_command("backup", str(path := FIXTURES / f"{name}.jsonl.gz"))
    tables = rows_in(path)
    assert tables["accounts.member"], "the installation needs an owner"
    print("Tables without a row:", ", ".join(table for table, rows in tables.items() if not rows))


if __name__ == "__main__":
    store(*sys.argv[1:])
