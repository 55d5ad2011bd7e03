from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from accounts.audit import Actor
from graders.deletion import delete_agent
from graders.models import Agent
from tests.support.agents import add_conversation, add_review
from tests.support.installation import eventually, run_jobs


def someone_waits():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()[0]


def work():
    try:
        run_jobs()
    finally:
        connection.close()


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has one writer at a time")
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("kind", ["conversations", "reviews"])
def test_an_agent_is_deleted_even_while_an_import_stores_more(agent, kind):
    add_conversation(agent, "early")
    delete_agent(Actor.command_line(), agent)
    with ThreadPoolExecutor() as worker, transaction.atomic():
        if kind == "reviews":
            add_review(agent, "early", "pass")
        else:
            add_conversation(agent, "late")
        worker.submit(work)
        eventually(someone_waits)
    assert not Agent.objects.exists()
