import threading

from core.models import Job
from feedback.models import Grading
from graders import aligning, drafts
from graders.agents import create_agent
from graders.criteria import approve_criteria
from graders.models import Verdict
from tests.support.graders import INSULT, RUDE, add_answers, add_labels, published_grader, verdict
from tests.support.installation import GREETING, TESTER, eventually, finished, process
from tests.support.providers import Answer
from tuning import runs


def test_alignment_runs_that_never_end_hold_up_neither_judging_nor_grading_nor_tuning(installation, cloud):
    installation.configure(Middleware={"Judge": {"Enabled": True, "Model": "t4", "SampleRate": 1}})
    published_grader(live := create_agent(TESTER, "live", outcomes=[]))
    slow_model = threading.Event()
    cloud.respond = lambda request: Answer(
        verdict("pass"), hold=slow_model if request.model == "t2" else None
    )
    for name in ("first", "second", "third"):
        approve_criteria(TESTER, agent := create_agent(TESTER, name, outcomes=[]), [RUDE])
        add_labels(agent, fails=1, passes=1)
        drafts.save_draft(TESTER, agent, "rude", model="t2")
        aligning.start_alignment(TESTER, agent)
    alignments = Job.objects.filter(kind=aligning.JOB, state__in=Job.UNFINISHED)

    with process("config", "worker", "--threads=2"):
        eventually(lambda: cloud.requests, 90)
        installation.chat(GREETING)
        add_answers(live, {"new": INSULT})
        assert finished(runs.start(TESTER).pk).state == "done"
        eventually(Grading.objects.exists)
        eventually(Verdict.objects.filter(state="fail").exists)
        assert sorted(alignments.values_list("state", flat=True)) == ["queued", "queued", "running"]
        slow_model.set()
