"""Where in a row each value is. The command, the API and the upload form all offer these same options."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from core.errors import Invalid, Refused
from core.tables import column_key
from graders.importing.records import Record

CONVERSATIONS, REVIEWS, OUTCOMES = KINDS = ("conversations", "reviews", "outcomes")
LONGEST_ID = 300
_MOST_NOTED = 20
_COUNT = re.compile(r"(.+):count(?::([0-9]{1,9}))?")


@dataclass(frozen=True)
class Option:
    name: str
    kinds: tuple[str, ...]
    help: str


OPTIONS = (
    Option(
        "id", KINDS, "The field with the conversation's id. Several, with commas between, are joined by -."
    ),
    Option("messages", (CONVERSATIONS,), "The field with the list of messages."),
    Option("system", (CONVERSATIONS,), "The field with a system prompt that stands outside the messages."),
    Option("prompt", (CONVERSATIONS,), "For rows without messages: the field with the user's words."),
    Option("answer", (CONVERSATIONS,), "For rows without messages: the field with the agent's answer."),
    Option("metadata", (CONVERSATIONS,), "Fields to keep, with commas between, each as FIELD or KEY=FIELD."),
    Option(
        "outcomes",
        (CONVERSATIONS, OUTCOMES),
        "Yes/no fields, with commas between, each as FIELD or KEY=FIELD.",
    ),
    Option("verdict", (REVIEWS,), "The field with the verdict. A list of verdicts gives one review each."),
    Option("pass_values", (REVIEWS,), "Other values that mean pass, with commas between."),
    Option("fail_values", (REVIEWS,), "Other values that mean fail, with commas between."),
    Option("default_verdict", (REVIEWS,), "pass or fail, for rows that have no verdict."),
    Option("critique", (REVIEWS,), "The field with the critique."),
    Option("codes", (REVIEWS,), "The field with the open codes."),
    Option("categories", (REVIEWS,), "The field with the keys or names of its failure categories."),
    Option("reviewer", (REVIEWS,), "The field with the reviewer's name."),
    Option("default_reviewer", (REVIEWS,), "The name for rows that have none. Otherwise they are your own."),
)


def options_for(kind: str) -> list[Option]:
    return [option for option in OPTIONS if kind in option.kinds]


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def as_text(value: Any, place: str) -> str:
    """A string, number or boolean as text, with 3.0 as "3". Nothing is ""."""
    if isinstance(value, dict | list):
        raise Invalid(
            {place: f"This must be text, not {'a list' if isinstance(value, list) else 'an object'}."}
        )
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else str(value).strip()
    try:
        text.encode()
    except UnicodeEncodeError:
        raise Invalid({place: "It holds half of a surrogate pair, which is not text."}) from None
    return text


def lookup(value: Any, path: str) -> Any:
    """Follows a dotted path. In a list, a number picks one item and a name is looked up in every item."""
    if not path:
        return value
    step, _, rest = path.partition(".")
    if isinstance(value, dict):
        return value[path] if path in value else lookup(value.get(step), rest)
    if not isinstance(value, list):
        return None
    if re.fullmatch(r"-?[0-9]{1,9}", step):
        return lookup(value[int(step)], rest) if -len(value) <= int(step) < len(value) else None
    return [lookup(item, path) if isinstance(item, dict) else None for item in value]


class Fields:
    """Reads rows by the given options, and notes which fields went unused and which were never there."""

    def __init__(self, kind: str, options: Mapping[str, str | None]) -> None:
        self.options = {one.name: (options.get(one.name) or "").strip() for one in options_for(kind)}
        if any(len(value) > 500 for value in self.options.values()):
            raise Refused("A field option may be at most 500 characters long.")
        self._present: dict[str, None] = {}
        self._used: set[str] = set()
        self._found: dict[str, bool] = {}
        # What else the report should say, with the number of rows that it concerns.
        self.remarks: Counter[str] = Counter()

    def id_columns(self, *usual: str) -> list[str | tuple[str, ...]]:
        return [*listed(self.options["id"])] or [usual]

    def notice(self, record: Record) -> None:
        if len(self._present) < 10 * _MOST_NOTED:
            self._present.update(dict.fromkeys(record.value))

    def at(self, record: Record, path: str) -> Any:
        if record.is_csv:
            path = column_key(path)
        self._used.update((path, path.partition(".")[0]))
        return record.value.get(path) if record.is_csv else lookup(record.value, path)

    def get(self, record: Record, option: str, *usual: str) -> Any:
        """The value where the option points, or else under the first of its usual names that has one."""
        if path := self.options.get(option):
            return self._chosen(record, path)
        return next((value for name in usual if (value := self.at(record, name)) is not None), None)

    def named(self, record: Record, option: str) -> dict[str, Any]:
        """For an option that lists KEY=FIELD. Without it, the object under the option's own name."""
        if not self.options[option]:
            value = self.at(record, option)
            if not isinstance(value, dict) and value not in (None, ""):
                raise Invalid({option: "This must be an object."})
            return value or {}
        values = {}
        for item in listed(self.options[option]):
            key, _, path = (part.strip() for part in item.rpartition("="))
            value = self._chosen(record, path)
            if isinstance(value, dict) and not key:
                values.update(value)
            elif value is not None:
                values[key or path.partition(":")[0].rpartition(".")[2]] = value
        return values

    def external_id(self, record: Record, *usual: str) -> str:
        paths = listed(self.options["id"])
        values = [self._chosen(record, path) for path in paths] or [self.get(record, "id", *usual)]
        parts = [as_text(value, "id") for value in values]
        if "" in parts:
            raise self.missing(record, (paths or usual)[parts.index("")], "id")
        external_id = "-".join(parts)
        if len(external_id) > LONGEST_ID or re.search(r"[\x00-\x1f\x7f]", external_id):
            raise Invalid({"id": f"An id is one line of at most {LONGEST_ID} characters."})
        return external_id

    def missing(self, record: Record, path: str, option: str) -> Refused:
        if record.is_csv:
            return Refused(f'The cell under "{path}" is empty.')
        there = _names(record.value) or "none"
        return Refused(
            f'The row has no "{path}". Its fields are {there}; the option "{option}" picks another.'
        )

    def notes(self) -> list[str]:
        unused = [name for name in self._present if name not in self._used]
        absent = [path for path, found in self._found.items() if not found]
        return [
            f"{lead}: {_names(names)}."
            for lead, names in (("Fields not imported", unused), ("Fields that no row had", absent))
            if names
        ] + [f"{remark}: {count:,}." for remark, count in self.remarks.items()]

    def _chosen(self, record: Record, path: str) -> Any:
        if counted := _COUNT.fullmatch(path):
            items = self.at(record, counted[1])
            value = min(len(items), int(counted[2] or len(items))) if isinstance(items, list) else None
        else:
            value = self.at(record, path)
        self._found[path] = self._found.get(path, False) or value is not None
        return value


def _names(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40])[1:-1] for name in list(names)[:_MOST_NOTED])
