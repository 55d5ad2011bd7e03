import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.db import IntegrityError, connection
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Conflict
from frontend.pages.configuration.forms import settings_of
from frontend.pages.configuration.settings import tabs
from routing.configuration import diff, editing, edits, versions
from tests.support.installation import CLASSIFICATION, TESTER

REFERENCE = (Path(__file__).parents[3] / "docs/configuration.md").read_text()


def documents(prefix=""):
    names = st.sampled_from([f"{prefix}{letter}" for letter in "abc"])
    route = st.fixed_dictionaries(
        {"Name": names, "Tier": st.integers(1, 2), "Utterances": st.lists(names, unique=True)}
    )
    return st.fixed_dictionaries(
        {
            "Routes": st.lists(route, unique_by=lambda each: each["Name"]),
            "ModelAliases": st.lists(st.tuples(names, names)).map(dict),
            "FallbackTier": st.integers(1, 2),
        }
    )


@given(documents(), documents())
def test_one_sides_change_is_the_whole_merge(base, changed):
    for sides in ((changed, base), (base, changed), (changed, changed)):
        assert diff.same(diff.merge(base, *sides), changed)


@given(documents(), documents(), documents())
def test_a_merge_keeps_both_sides_values_or_conflicts(base, ours, theirs):
    def values(document):
        tiers = {("tier", route["Name"]): route["Tier"] for route in document["Routes"]}
        texts = {(route["Name"], text): True for route in document["Routes"] for text in route["Utterances"]}
        return tiers | texts | document["ModelAliases"] | {"fallback": document["FallbackTier"]}

    try:
        merged = values(diff.merge(base, ours, theirs))
    except Conflict:
        return
    was, one, other = map(values, (base, ours, theirs))
    for place in was | one | other | merged:
        expected = other if one.get(place) == was.get(place) else one
        assert merged.get(place) == expected.get(place)


@given(documents(), documents("x"), documents("y"))
def test_adding_different_things_never_conflicts(base, ours, theirs):
    def plus(document, more):
        aliases = document["ModelAliases"] | more["ModelAliases"]
        return document | {"Routes": document["Routes"] + more["Routes"], "ModelAliases": aliases}

    merged = diff.merge(base, plus(base, ours), plus(base, theirs))
    assert diff.same(merged, plus(plus(base, theirs), ours))


def test_a_stored_version_cannot_be_saved_again(configured):
    configured.reason = "rewritten"
    with pytest.raises(IntegrityError):
        configured.save()


def test_concurrent_writers_lose_nothing(transactional_db):
    base = editing.Base.of_version(versions.apply(TESTER, CLASSIFICATION, source="api").number)

    def add(number):
        budget = {"Scope": "Key", "Name": f"key-{number}", "Money": 1}
        try:
            return editing.save(
                TESTER, base, lambda config: edits.put(config, edits.BUDGET, budget), source="api"
            ).number
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(add, range(8))) == list(range(3, 11))
    assert len(versions.current().config.budgets) == 8


def test_the_reference_names_every_setting_with_its_default():
    sections = {".".join(tab.path) or "Routing": (tab.section, tab.names) for tab in tabs()}
    sections |= {
        kind.key: (kind.section, settings_of(kind.section))
        for kind in (edits.ROUTE, edits.MODEL, edits.CONNECTOR, edits.BUDGET)
    }
    for heading, (section, names) in sections.items():
        table = REFERENCE.partition(f"\n### {heading}\n")[2].partition("\n#")[0]
        for name in names:
            schema = settings_of(section)[name].schema
            default = f"`{json.dumps(schema['default'])}`" if "default" in schema else "required"
            assert f"| `{name}` | {default} |" in table, heading
