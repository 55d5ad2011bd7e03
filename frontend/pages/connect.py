from typing import Any

from django.urls import path

from accounts.access import Rule
from core.errors import NotFound
from frontend.navigation import NavEntry
from frontend.views import Page
from protocols.client_settings import client_settings


class Connect(Page):
    access = Rule.VIEW
    template_name = "connect/page.html"
    title = "Connect a client"

    def context(self) -> dict[str, Any]:
        address = self.request.build_absolute_uri("/").rstrip("/")
        clients = client_settings(address)
        wanted = self.request.GET.get("client", clients[0].id)
        chosen = next((client for client in clients if client.id == wanted), None)
        if chosen is None:
            raise NotFound("There are no settings for that client.")
        return {"address": address, "clients": clients, "chosen": chosen}


urlpatterns = [path("connect", Connect.as_view(), name="connect")]
navigation = [NavEntry("Connect a client", "connect", section="Team", order=10, icon="plug")]
