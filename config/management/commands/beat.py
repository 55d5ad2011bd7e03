import os
from typing import Any

from config.celery import app
from config.commands import TurnoutCommand


class Command(TurnoutCommand):
    help = "Run Celery beat, which starts the recurring work. An installation needs exactly one."

    def handle(self, *args: Any, **options: Any) -> None:
        # Django's checks would load the whole portal.
        os.environ["CELERY_SKIP_CHECKS"] = "1"
        app.start(["--quiet", "beat"])
