from typing import Any

from django.template.loader import render_to_string
from django.urls import path

from accounts.access import Rule
from frontend import navigation as declared
from frontend.views import Page


class Overview(Page):
    access = Rule.VIEW
    template_name = "overview.html"
    title = "Overview"

    def context(self) -> dict[str, Any]:
        cards = [
            (card.width, render_to_string(card.template, context, self.request))
            for card in declared.overview_cards(self.request)
            if (context := card.context(self.request)) is not None
        ]
        return {"cards": cards}


urlpatterns = [path("", Overview.as_view(), name="overview")]
navigation = [declared.NavEntry("Overview", "overview", section="", order=0, icon="home")]
