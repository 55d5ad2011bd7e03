import os
from argparse import ArgumentParser
from typing import Any

from config.celery import app
from config.commands import TurnoutCommand


class Command(TurnoutCommand):
    help = "Run a Celery worker for the background jobs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--threads", type=int, default=8, help="how many jobs run at once (default: 8)")

    def handle(self, *args: Any, threads: int, **options: Any) -> None:
        # Django's checks would load the whole portal. Celery warns root of pickle, which is off.
        os.environ.update(CELERY_SKIP_CHECKS="1", C_FORCE_ROOT="1")
        # Threads, since jobs mostly wait for models, and share one copy of the embedding model.
        app.worker_main(
            [
                "--quiet",
                "worker",
                "--pool=threads",
                f"--concurrency={threads}",
                "--without-gossip",
                "--without-mingle",
                "--without-heartbeat",
            ]
        )
