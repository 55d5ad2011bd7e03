"""An agent whose key is captured."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from core import journal
from graders.agents import create_agent
from graders.capture import closing, keys, sorting
from graders.models import CapturedTurn
from tests.support.installation import TESTER, eventually


@pytest.fixture
def captured(installation):
    """The agent "desk", which declares the outcome "resolved" and captures the key "app"."""
    agent = create_agent(TESTER, "desk", outcomes=[{"key": "resolved", "good": True}])
    keys.start(TESTER, agent, "app")
    return agent


def sort_captured(*responses):
    """Does the worker's sorting here, once the gateway has handed over these responses."""
    ids = {response.headers["x-prompt-route-id"] for response in responses}

    def all_sorted():
        journal.drain()
        sorting.sort_batches(timezone.now())
        return ids <= set(CapturedTurn.objects.values_list("request_id", flat=True))

    if not responses:
        time.sleep(1)
    eventually(all_sorted)


def store_captured(*responses):
    """Also stores the conversations, as if they had gone idle."""
    sort_captured(*responses)
    while closing.close_idle(timezone.now() + timedelta(days=1)):
        pass
