"""One configuration version, made ready for requests. A request keeps the runtime that it began with."""

from routing import catalog
from routing.choices import Names
from routing.configuration.classification import ClassificationSettings
from routing.configuration.document import Configuration
from routing.deciding import Decider
from routing.models import ConfigVersion

_latest_decider: tuple[list[object], Decider] | None = None


def decider_for(config: Configuration) -> Decider:
    """Fitting takes a while, so versions that classify alike share the process's one decider."""
    global _latest_decider
    settings: list[object] = [getattr(config, name) for name in ClassificationSettings.model_fields]
    latest = _latest_decider
    if latest is None or latest[0] != settings:
        latest = _latest_decider = (settings, Decider(config))
    return latest[1]


class Runtime:
    def __init__(self, version: ConfigVersion) -> None:
        self.version = version.number
        self.config = config = version.config
        self.names = Names(config)
        self.routes = {route.name: route for route in config.routes}
        self.offers = catalog.offers(config)
        self.lines = catalog.lines(config)
        self.top_tier = max((offer.tier for offer in self.offers), default=1)
        self.idle_seconds = config.middleware.conversation.idle_timeout.total_seconds()
        self.decider = decider_for(config)

    def tier_of(self, model: str) -> int:
        return next((offer.tier for offer in self.offers if offer.name == model), self.config.fallback_tier)
