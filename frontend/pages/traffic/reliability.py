"""Model reliability on the Models page."""

from typing import Any

from accounts.access import Rule
from feedback import reliability
from frontend.views import Action
from routing.configuration.document import Configuration


def reliability_context(config: Configuration) -> dict[str, Any]:
    """For traffic/reliability_card.html, and for traffic/reliability_note.html in a model's row."""
    standings = reliability.standings()
    return {
        "reliability": {
            "settings": config.middleware.reliability,
            "standings": standings,
            "excluded": [standing for standing in standings if standing.is_excluded],
        }
    }


class OfferAgain(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        model, route = self.request.POST.get("model", ""), self.request.POST.get("route")
        reliability.offer_again(self.actor, model, route=route, tools=not route)
        return f"{model} is offered again, with a fresh count."
