from importlib import import_module

from django.apps import AppConfig


class FeedbackConfig(AppConfig):
    name = "feedback"

    def ready(self) -> None:
        # They register their journal writers.
        for module in ("recording", "sampling"):
            import_module(f"feedback.{module}")
