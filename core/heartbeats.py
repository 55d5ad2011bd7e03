"""Signs of life from Turnout's processes, kept in the database for the status page."""

import logging
import os
import socket
import threading
import time
from datetime import timedelta

from django.db import Error, connection
from django.utils import timezone

from core.models import Heartbeat

logger = logging.getLogger(__name__)

WEB, WORKER, BEAT = "web", "worker", "beat"
# Not a process: it is noted by a task that came from beat, through the broker, to a worker.
QUEUE = "queue"
SECONDS = 10
SILENT_AFTER = timedelta(seconds=3.5 * SECONDS)


def note(role: str, process: str = "") -> None:
    Heartbeat.objects.bulk_create(
        [Heartbeat(role=role, process=process, at=timezone.now())],
        update_conflicts=True,
        unique_fields=["role", "process"],
        update_fields=["at"],
    )


def keep_noting(role: str) -> None:
    """From now until this process ends."""

    def run() -> None:
        while True:
            try:
                note(role, f"{socket.gethostname()}:{os.getpid()}")
            except Error as error:
                logger.info("No heartbeat was stored: %s", type(error).__name__)
            finally:
                connection.close()
            time.sleep(SECONDS)

    threading.Thread(target=run, name="heartbeat", daemon=True).start()


def forget_old() -> None:
    Heartbeat.objects.filter(at__lt=timezone.now() - timedelta(days=1)).delete()
