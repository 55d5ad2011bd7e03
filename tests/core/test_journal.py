import fcntl

import orjson
import pytest
from django.conf import settings
from django.db import DatabaseError, connection, transaction

from core import journal
from routing.models import Activity, UsageTotal

pytestmark = pytest.mark.django_db


def line(entry_id, **fields):
    entry = {
        "id": entry_id,
        "created_at": 1e9,
        "config_version": 1,
        "outcome": "answered",
        "status": 200,
        "cost": 1,
    }
    return orjson.dumps(["activity", entry | fields]) + b"\n"


@pytest.fixture
def orphan():
    path = settings.DATA_DIR / "journal" / "1-1.jsonl"
    path.parent.mkdir(exist_ok=True)
    return path


def test_a_replayed_file_counts_nothing_twice(orphan):
    for content in (line("a"), line("a") + line("b") + line("b")):
        orphan.write_bytes(content)
        journal.drain()
    assert Activity.objects.count() == 2
    assert list(UsageTotal.objects.values_list("requests", "cost")) == [(2, 2), (2, 2)]
    assert not orphan.exists()


def test_a_bad_or_torn_row_is_set_aside_and_costs_no_other(orphan):
    orphan.write_bytes(line("a") + line("b", status=None) + line("c") + line("d")[:20])
    journal.drain()
    assert list(Activity.objects.values_list("id", flat=True).order_by("id")) == ["a", "c"]
    assert orphan.with_suffix(".rejected").read_bytes() == line("b", status=None) + line("d")[:20]


def test_a_file_that_a_living_process_writes_to_is_left_alone(orphan):
    orphan.write_bytes(line("a"))
    with orphan.open("ab") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        journal.drain()
        assert not Activity.objects.exists()
    journal.drain()
    assert Activity.objects.exists()


def test_a_database_that_takes_no_writes_is_an_outage_and_not_the_rows_fault(orphan):
    orphan.write_bytes(line("a"))
    # As a standby is, just after a failover.
    setting = "PRAGMA query_only" if connection.vendor == "sqlite" else "SET transaction_read_only"
    with pytest.raises(DatabaseError), transaction.atomic():
        connection.cursor().execute(f"{setting} = on")
        journal.drain()
    connection.cursor().execute(f"{setting} = off")
    journal.drain()
    assert Activity.objects.exists()
