"""The routes that a new installation starts with, and a sample evaluation set for them."""

from functools import cache
from pathlib import Path

from routing.configuration.classification import Route

_HERE = Path(__file__).parent
SAMPLE_SET = _HERE / "sample_set.jsonl"

_CODE = ("code",)
_ROUTES = (
    Route(name="smalltalk", tier=1, description="Greetings, thanks and chat about the assistant itself."),
    Route(
        name="rewrite-summarize", tier=1, description="Shortening, rewording, translating and proofreading."
    ),
    Route(name="agent-housekeeping", tier=1, description="Titles, recaps and labels that a client asks for."),
    Route(name="simple-code", tier=2, description="One small piece of code.", required_capabilities=_CODE),
    Route(name="quick-answers", tier=2, description="Technical look-ups: a code, a flag, a default, a term."),
    Route(name="continuation", tier=3, description="Carrying on with the task.", follows_conversation=True),
    Route(name="deep-reasoning", tier=4, description="Designs, hard choices, risks and mathematics."),
    Route(
        name="complex-code",
        tier=4,
        description="Hard bugs, slow code, reviews and intricate programs.",
        required_capabilities=_CODE,
    ),
    Route(
        name="agentic-coding",
        tier=4,
        description="Features, migrations and repairs that span a codebase.",
        required_capabilities=_CODE,
    ),
)


def starting_routes() -> list[Route]:
    return [route.model_copy(update={"utterances": _utterances(route.name)}) for route in _ROUTES]


def starting_unrouted() -> list[str]:
    """Examples of prompts that should match none of the starting routes."""
    return list(_utterances("none"))


@cache
def _utterances(route: str) -> tuple[str, ...]:
    return tuple((_HERE / "utterances" / f"{route}.txt").read_text(encoding="utf-8").splitlines())
