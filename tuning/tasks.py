from contextlib import suppress

from core import jobs
from core.schedule import every
from routing.configuration import versions
from tuning import effects, ledger, runs, trials


@jobs.kind(effects.JOB, long=True)
def count_effects(run: jobs.Run) -> dict[str, int]:
    return {"changes": effects.recount(versions.current().config)}


@every(5)
def start_due_run() -> None:
    runs.start_if_due()


@every(5)
def steer_trials() -> None:
    if trials.unfinished().exists():
        trials.steer()


@every(60)
def watch_trials() -> None:
    if trials.unfinished().exists():
        trials.watch()


@every(1800)
def start_counting_effects() -> None:
    if effects.due(versions.current().config):
        with suppress(jobs.AlreadyRunning):
            jobs.start(effects.JOB, ledger.TUNER.name, subject=runs.SUBJECT)
