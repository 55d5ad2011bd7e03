from importlib import import_module

from django.apps import AppConfig


class FeedbackConfig(AppConfig):
    name = "feedback"

    def ready(self) -> None:
        # They register their journal writers and the judge's job.
        for module in ("recording", "sampling", "tasks"):
            import_module(f"feedback.{module}")
