from core import jobs
from core.schedule import every
from feedback import judge, reliability, sampling
from feedback.models import WaitingAnswer


@jobs.kind(sampling.JOB)
def grade_waiting_answers(run: jobs.Run) -> dict[str, int]:
    return {"answers": judge.grade_waiting(run)}


@every(15)
def sweep_waiting_answers() -> None:
    """Picks up an answer that arrived just as the last job was ending."""
    judge.forget_expired()
    if WaitingAnswer.objects.exists():
        sampling.wake_the_judge()


@every(60)
def review_reliability() -> None:
    reliability.review()
