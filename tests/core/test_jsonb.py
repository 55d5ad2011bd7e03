import json

from config.backup.cells import Reader
from core.models import Job
from tests.support.agents import add_conversation

NUMBERS = {"far": 1e300, "below": -1e19, "whole": 2**64 - 1, "text": "9" * 30}


def test_a_large_number_in_metadata_can_be_read_again(owner_api, agent):
    add_conversation(agent, "ticket-1", metadata=NUMBERS)
    [found] = owner_api.get("/api/agents/helpdesk/conversations").json()["results"]
    assert found["metadata"] == NUMBERS


def test_a_backup_from_postgresql_restores_it_as_a_float(db):
    read = Reader("made up").of(Job._meta.get_field("result"))
    assert json.loads(read(json.dumps(NUMBERS | {"far": 10**300}))) == NUMBERS
