from django.apps import AppConfig
from django.db.backends.signals import connection_created

from core import jsonb


class CoreConfig(AppConfig):
    name = "core"

    def ready(self) -> None:
        connection_created.connect(jsonb.restore_floats_on)
