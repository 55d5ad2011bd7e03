import pytest

from core.models import Notice
from routing.tasks import watch_budgets
from tests.support.installation import GREETING, PUZZLE, model
from tests.support.providers import Answer, Tokens
from tests.support.traffic import store_turns


def test_savings_are_against_a_top_and_a_middle_model_after_judging(cloud, reader_api):
    store_turns(2, failed=1, input_tokens=10**6, cost=2.5)
    store_turns(client="(graders)", by_router=False, input_tokens=10**6, cost=1)
    savings = reader_api.get("/api/savings").json()
    top, middle = savings["againstTop"], savings["againstMiddle"]
    assert (savings["spent"], savings["judging"], savings["feedbackShare"]) == (6, 1, 0.5)
    assert (top["model"], top["baseline"], top["amount"], top["share"]) == ("t4", 8, 2, 0.25)
    assert (middle["model"], middle["baseline"], middle["amount"]) == ("t2", 4, -2)


@pytest.mark.parametrize(("follow_up", "lost"), [(PUZZLE, 100_000), (GREETING, 0)])
def test_the_baseline_keeps_the_cache_that_a_change_of_model_lost(
    installation, cloud, reader_api, follow_up, lost
):
    installation.configure(Models=[model(f"t{tier}", tier, CacheReadPrice=tier / 10) for tier in (1, 4)])
    cloud.script(Answer("one", usage=Tokens(100_000, 1)), Answer("two", usage=Tokens(100_500, 1)))
    installation.chat(GREETING + "!")
    installation.chat(GREETING + "!", "one", follow_up)
    top = reader_api.get("/api/savings").json()["againstTop"]
    assert top["lostCaches"] == pytest.approx(lost * 3.6 / 1e6)
    assert top["baseline"] == pytest.approx((200_500 * 4 + 2 * 20 - lost * 3.6) / 1e6)


def test_a_budget_raises_a_notice_at_four_fifths_and_another_when_spent(installation, cloud):
    installation.configure(Budgets=[{"Scope": "Key", "Name": "app", "Money": 10}])
    counts = []
    for cost in (7.9, 0.1, 1, 1, 1):
        store_turns(cost=cost, ago=0)
        watch_budgets()
        counts.append(Notice.objects.count())
    assert counts == [0, 1, 1, 2, 2]
    assert Notice.objects.earliest("id").text.startswith(
        "80% is used of the budget of $10 a month for key app"
    )
