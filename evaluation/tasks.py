from core import jobs
from core.schedule import every
from evaluation import runs, sets, what_if

jobs.kind(runs.JOB)(runs.perform_job)
jobs.kind(runs.LONG_JOB, long=True)(runs.perform_job)
jobs.kind(what_if.JOB, long=True)(lambda run: what_if.perform(run.progress))


@every(3600)
def forget_old_sets() -> None:
    sets.forget_old()
