from importlib import import_module

from django.apps import AppConfig


class GradersConfig(AppConfig):
    name = "graders"

    def ready(self) -> None:
        # They register journal writers.
        import_module("graders.rollouts.assignments")
        import_module("graders.capture.batches")
