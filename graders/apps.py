from importlib import import_module

from django.apps import AppConfig


class GradersConfig(AppConfig):
    name = "graders"

    def ready(self) -> None:
        # It registers a journal writer.
        import_module("graders.capture.batches")
