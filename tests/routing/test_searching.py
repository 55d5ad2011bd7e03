import pytest
from hypothesis import given
from hypothesis import strategies as st

from routing.models import Activity
from routing.searching import Search
from tests.support.traffic import store_turns

FILTERS = st.fixed_dictionaries(
    {},
    optional={
        "route": st.sampled_from(["r0", "r1", "absent"]),
        "model": st.sampled_from(["m0", "m2"]),
        "outcome": st.sampled_from(["answered", "failed"]),
        "flag": st.just("trial"),
        "q": st.sampled_from(["NUMBER 1", "%", "_"]),
    },
)


@pytest.fixture
def log(db):
    for number in range(40):
        store_turns(
            route=f"r{number % 2}",
            model=f"m{number % 3}",
            outcome="failed" if number % 5 == 0 else "answered",
            trial=number % 7 == 0,
            preview=f"number {number}{'%' * (number == 9)}",
        )
    return list(Activity.objects.order_by("-id"))


def matches(entry, q="", flag=None, **equal):
    same = all(getattr(entry, name) == value for name, value in equal.items())
    return same and q.lower() in entry.preview and (entry.trial or not flag)


@given(filters=FILTERS, size=st.integers(1, 9), reach=st.integers(2, 50))
def test_following_the_pages_finds_every_match_once_newest_first(log, filters, size, reach):
    pages = [Search(**filters).page(size, None, reach)]
    while pages[-1].next_cursor:
        pages.append(Search(**filters).page(size, pages[-1].next_cursor, reach))
    assert [entry for page in pages for entry in page.entries] == [
        one for one in log if matches(one, **filters)
    ]


@pytest.mark.parametrize("q", ["élan (", "ПРИВЕТ"])
def test_case_is_ignored_in_any_alphabet(db, q):
    store_turns()
    wanted = store_turns(preview="Élan (Привет)")
    assert [entry.id for entry in Search(q=q).page(5).entries] == wanted
