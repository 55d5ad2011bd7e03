from django.urls import path
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from protocols.client_settings import ClientSettings, client_settings


class Clients(Endpoint):
    access = Rule.VIEW

    @operation(lists=ClientSettings)
    def get(self, request: Request) -> list[ClientSettings]:
        """Settings to paste into common clients. They read the gateway key from `TURNOUT_KEY`."""
        return client_settings(request.build_absolute_uri("/").rstrip("/"))


urlpatterns = [path("clients", Clients.as_view(), name="clients")]
