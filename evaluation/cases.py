"""One labelled prompt, and how it is read from a JSON object or a spreadsheet's row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, Self

from core import tables
from core.errors import Invalid
from routing.configuration.base import HIGHEST_TIER
from routing.configuration.document import Configuration

NO_ROUTE = "none"
LONGEST = {"prompt": 1_000_000, "route": 100, "note": 2000}
SPELLINGS = {
    "prompt": ("prompt",),
    "tier": ("tier", "expected tier"),
    "route": ("route", "expected route"),
    "localOnly": ("local only", "local"),
    "note": ("note", "notes"),
    "sample": ("sample",),
}

_FIELDS = {tables.column_key(spelling): name for name, each in SPELLINGS.items() for spelling in each}
_TIER = re.compile(r"(?:tier\s?)?(\d{1,3})(?:[.,]0+)?(?:e\+0+)?", re.IGNORECASE)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Case:
    prompt: str
    tier: int
    route: str | None = None
    """The route it should match; "none" if it should match no route; None if that is left open."""
    local_only: bool = False
    note: str = ""
    sample: bool = False
    """It came with Turnout, so it is not one of the team's labels."""

    @classmethod
    def read(cls, given: object) -> Self:
        """Raises `Invalid`, with a problem for each field. Fields of other names are ignored."""
        if not isinstance(given, Mapping):
            raise Invalid({"": 'a case is an object such as {"prompt": "…", "tier": 2}'})
        fields = _by_field(given)
        values: list[Any] = []
        problems = {}
        for name in SPELLINGS:
            try:
                values.append(_value(name, fields.get(name)))
            except ValueError as error:
                problems[name] = str(error)
        if problems:
            raise Invalid(problems)
        return cls(*values)

    def as_json(self) -> dict[str, Any]:
        optional = {
            "route": self.route,
            "localOnly": self.local_only,
            "note": self.note,
            "sample": self.sample,
        }
        return {"prompt": self.prompt, "tier": self.tier} | {k: v for k, v in optional.items() if v}

    def is_private(self, local_only_routes: frozenset[str]) -> bool:
        return self.local_only or (self.route or "").lower() in local_only_routes


def local_only_routes(config: Configuration) -> frozenset[str]:
    """In lower case. A case that names one of these is as private as one marked local-only."""
    return frozenset(route.name.lower() for route in config.routes if route.local_only)


def _by_field(given: Mapping[str, object]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for key, value in given.items():
        if name := _field(key[:100]):
            if name in fields:
                raise Invalid({name: "this is given twice"})
            fields[name] = value
    return fields


@lru_cache(maxsize=256)
def _field(key: str) -> str | None:
    spelled = tables.column_key(key)
    if spelled in _FIELDS:
        return _FIELDS[spelled]
    # Ignoring a misspelt localOnly would quietly make a private prompt public.
    if spelled in ("private", "islocal") or get_close_matches(spelled, ["localonly"], cutoff=0.75):
        raise Invalid({key: 'there is no such field; did you mean "localOnly"?'})
    return None


def _value(name: str, given: object) -> object:
    if name == "tier":
        return _tier(given)
    if name in ("localOnly", "sample"):
        return bool(tables.yes_no(given))
    if given is not None and not isinstance(given, str):
        raise ValueError("this must be text")
    text = (given or "").strip()
    if name == "prompt" and not text:
        raise ValueError("this is required")
    if len(text) > LONGEST[name]:
        raise ValueError(f"this is longer than {LONGEST[name]:,} characters")
    if found := _UNSTORABLE.search(text):
        raise ValueError(f"this holds U+{ord(found[0]):04X}, which is not text")
    return text or None if name == "route" else text


def _tier(given: object) -> int:
    text = "" if given is None else str(given).strip()
    if not text:
        raise ValueError("this is required")
    if not (found := _TIER.fullmatch(text)) or not 1 <= int(found[1]) <= HIGHEST_TIER:
        raise ValueError(f'"{text[:40]}" is not a whole number from 1 to {HIGHEST_TIER}')
    return int(found[1])
