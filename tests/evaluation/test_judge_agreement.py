import pytest

from evaluation import sets
from evaluation.cases import Case
from routing import activity
from tests.support.installation import SNIPPET, TESTER, run_jobs
from tests.support.traffic import id_of


def test_the_judges_weight_follows_its_agreement_with_the_teams_labels(
    installation, cloud, owner_api, owner_client
):
    installation.configure(Middleware={"Judge": {"Enabled": True, "Model": "t4", "SampleRate": 1}})

    def graded(number, verdict, label=None, **case):
        prompt = f"{SNIPPET} {number}"
        cloud.script(verdict, model="t4")
        reply = installation.chat(f"  {prompt}\n")
        activity.catch_up()
        run_jobs()
        if label:
            sets.add(TESTER, [Case(prompt, label, **case)])
        return id_of(reply)

    def agreement():
        return owner_api.get("/api/judge/agreement").json()

    assert (agreement()["agreement"], agreement()["weight"]) == (None, 0.75)
    # The answers come from tier 2.
    pairs = [("1", 3), ("2", 2), ("5", 2), ("4", 1), ("3", 4)]
    ids = [graded(number, *pair) for number, pair in enumerate(pairs)]
    graded(5, "1")
    graded(6, "no idea", 3)
    graded(7, "1", 3, sample=True)

    found = agreement()
    assert [found[name] for name in ("lowAgreed", "lowGrades", "goodAgreed", "goodGrades")] == [1, 2, 2, 3]
    assert [(pair["activityId"], pair["agrees"]) for pair in found["latest"]][::-1] == list(
        zip(ids, [True, False, True, True, False], strict=True)
    )
    assert (found["agreement"], found["weight"]) == (0.6, 0.75)
    installation.configure(Tuning={"JudgeAgreementPairs": 5})
    assert agreement()["weight"] == pytest.approx(0.45)
    assert "3 of 5 labelled answers" in owner_client.get("/evaluate").text
