"""Differences between configuration documents, and merging two sets of changes to one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from core.errors import Conflict

_ABSENT: Any = object()


@dataclass(frozen=True)
class Change:
    """`old` is None for something added, and `new` is None for something removed."""

    path: str
    old: Any
    new: Any


def _members(path: str, *values: Any) -> list[dict[str, Any]] | None:
    """Each value as {path: member}, if they are all of a kind that is compared member by member."""
    if all(isinstance(value, dict) for value in values):
        return [{f"{path}.{key}".lstrip("."): member for key, member in value.items()} for value in values]
    if path in ("Connectors", "Models", "Routes"):
        return [{f"{path}[{item['Name']}]": item for item in value} for value in values]
    if path == "Budgets":
        keyed = [{f"{path}[{_budget_name(item)}]": item for item in value} for value in values]
        return keyed if list(map(len, keyed)) == list(map(len, values)) else None
    return None


def _budget_name(budget: dict[str, Any]) -> str:
    unit = "tokens" if budget["Money"] is None else "money"
    return f"{budget['Scope'].lower()} {budget['Name']}, {unit} a {budget['Period'].lower()}"


def same(one: Any, other: Any) -> bool:
    """Equal, and in the same order: of two aliases that match, the first wins."""
    if isinstance(one, dict) and isinstance(other, dict):
        return list(one) == list(other) and all(same(one[key], other[key]) for key in one)
    return bool(one == other)


def _shared_order(members: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [place for place in members if place in other]


def _are_utterances(path: str, *values: Any) -> bool:
    return path.endswith("Utterances") and all(isinstance(value, list) for value in values)


def changes(old: Any, new: Any, path: str = "") -> Iterator[Change]:
    if same(old, new):
        return
    if members := _members(path, old, new):
        before, after = members
        for place in before | after:
            yield from changes(before.get(place), after.get(place), place)
        orders = _shared_order(before, after), _shared_order(after, before)
        if orders[0] != orders[1]:
            names = [[place.removeprefix(path).strip(".[]") for place in order] for order in orders]
            yield Change(f"{path} (order)", *names)
    elif _are_utterances(path, old, new):
        had, has = set(old), set(new)
        yield from (Change(path, text, None) for text in old if text not in has)
        yield from (Change(path, None, text) for text in new if text not in had)
    else:
        yield Change(path, old, new)


def merge(base: Any, changed: Any, current: Any, path: str = "") -> Any:
    """`current` with what `changed` did to `base`. Raises `Conflict` where both changed one setting."""
    if same(changed, base) or same(changed, current):
        return current
    if same(current, base):
        return changed
    if _are_utterances(path, base, changed, current):
        removed, known = set(base) - set(changed), {*base, *current}
        return [text for text in current if text not in removed] + [
            text for text in changed if text not in known
        ]
    members = _members(path, base, changed, current)
    if members is None:
        raise Conflict(f"{path} has been changed by someone else meanwhile.")
    was, ours, theirs = members
    we_set_the_order = list(theirs) == list(was) or _shared_order(was, ours) != _shared_order(ours, was)
    places = ours | theirs if we_set_the_order else theirs | ours
    merged = {
        place: merge(was.get(place, _ABSENT), ours.get(place, _ABSENT), theirs.get(place, _ABSENT), place)
        for place in places
    }
    kept = {place: member for place, member in merged.items() if member is not _ABSENT}
    if isinstance(current, list):
        return list(kept.values())
    return {place.removeprefix(f"{path}."): member for place, member in kept.items()}
