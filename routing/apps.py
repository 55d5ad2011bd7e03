from importlib import import_module

from django.apps import AppConfig


class RoutingConfig(AppConfig):
    name = "routing"

    def ready(self) -> None:
        # They register their journal writers.
        for module in ("activity", "privacy", "remembering"):
            import_module(f"routing.{module}")
