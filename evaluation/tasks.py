from core import jobs
from core.schedule import every
from evaluation import runs, sets

jobs.kind(runs.JOB)(runs.perform_job)
jobs.kind(runs.LONG_JOB, long=True)(runs.perform_job)


@every(3600)
def forget_old_sets() -> None:
    sets.forget_old()
