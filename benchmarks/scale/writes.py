"""The main writes, through the API, each done once."""

from collections.abc import Iterator
from typing import Any

import orjson

from benchmarks import importing
from benchmarks.scale.fill_agent import AGENT
from benchmarks.scale.pages import owner_client
from benchmarks.scale.texts import Texts, route_name
from benchmarks.scale.timing import Timing, timed
from evaluation.parsing import MOST_CASES, json_lines
from graders.models import Rollout
from routing.configuration import versions


def run(size: float) -> Iterator[Timing]:
    client, texts, agent = owner_client(), Texts(4), f"agents/{AGENT}"

    def write(name: str, method: str, path: str, body: Any = None) -> Timing:
        content = body if isinstance(body, bytes) else orjson.dumps(body or {})

        def send() -> None:
            response = client.generic(method, f"/api/{path}", content, "application/json")
            assert response.status_code < 300, (name, response.getvalue()[:500])

        return timed("Writes", name, send)

    # Loads the views and the classifier, as a running web process has.
    write("", "POST", "classify", {"prompt": texts.prompt(1)})
    yield write("Classify a prompt", "POST", "classify", {"prompt": texts.prompt(1)})
    changed = {"config": versions.export() | {"AllowBelowRequiredTier": True}}
    yield write(
        "Change the configuration", "PUT", "config", changed | {"baseVersion": versions.current().number}
    )
    yield write("Apply the draft", "POST", "config/draft/apply")
    yield write("Save a draft", "PUT", "config/draft", changed)
    yield write("Roll back", "POST", "config/versions/2/rollback")
    yield write(
        "Add an utterance", "POST", f"routes/{route_name(1)}/utterances", {"utterance": texts.prompt(1)}
    )
    yield write("Label a prompt", "POST", "evaluation/cases", {"prompt": texts.prompt(1), "tier": 2})
    yield write("Add a key", "POST", "keys", {"name": "new"})
    yield write("Review", "POST", f"{agent}/reviews", [{"conversation": "c-7", "verdict": "pass"}])
    outcome = {"conversation": "c-7", "outcomes": {"refunded": True}}
    yield write("Report an outcome", "POST", f"{agent}/outcomes", [outcome])
    yield write(
        "Assign an arm",
        "POST",
        f"{agent}/rollouts/{Rollout.objects.get().pk}/assign",
        {"conversation": "new"},
    )
    [conversation] = importing.conversations(1)
    yield write("Send a conversation", "POST", f"{agent}/conversations", [conversation | {"id": "new"}])
    yield write("Delete a conversation", "DELETE", f"{agent}/conversations/c-8")
    largest = b"".join(json_lines(texts.cases(MOST_CASES * size)))
    yield write("Replace the set (100,000 cases at size 1)", "PUT", "evaluation/set", largest)
