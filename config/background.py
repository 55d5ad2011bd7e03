"""The two Celery processes: the worker, which runs jobs, and beat, which starts the recurring ones."""

import os
import warnings

from celery.exceptions import SecurityWarning
from celery.signals import setup_logging
from django.db import connection

from config.celery import app
from core import heartbeats, jobs


def run_worker(threads: int) -> None:
    # Containers run as root. The danger that Celery warns of is pickled messages, which are refused.
    warnings.simplefilter("ignore", SecurityWarning)
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    jobs.share_out(threads)
    if pool := getattr(connection, "pool", None):
        # A job that calls models holds three connections: its own, and its router's two.
        pool.resize(1, 3 * threads + 2)
    connection.close()
    heartbeats.keep_noting(heartbeats.WORKER)
    # Threads, since jobs mostly wait for models, and can share one copy of the embedding model.
    _run("worker", "--pool=threads", f"--concurrency={threads}", *alone)


def run_beat() -> None:
    heartbeats.keep_noting(heartbeats.BEAT)
    _run("beat")


def _run(*arguments: str) -> None:
    # Django's checks would load the whole portal.
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    # With any listener here, Celery leaves logging as the settings have it.
    setup_logging.connect(lambda **_: None, weak=False)
    app.start(["--quiet", *arguments])
