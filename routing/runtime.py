"""One configuration version, made ready for requests. A request keeps the runtime that it began with."""

from dataclasses import dataclass
from typing import Self
from weakref import WeakValueDictionary

from routing import arms, catalog
from routing.choices import Names
from routing.configuration import versions
from routing.configuration.classification import ClassificationSettings
from routing.configuration.document import Configuration
from routing.deciding import Decider
from routing.models import ConfigVersion
from routing.steering import Split

_deciders: WeakValueDictionary[tuple, Decider] = WeakValueDictionary()
_latest_decider: Decider | None = None


def decider_for(config: Configuration) -> Decider:
    """Fitting takes a while, so versions that classify alike share one. The latest is kept even while unused."""
    global _latest_decider
    settings = tuple(getattr(config, name) for name in ClassificationSettings.model_fields)
    decider = _latest_decider = _deciders.get(settings) or _deciders.setdefault(settings, Decider(config))
    return decider


class Runtime:
    def __init__(self, version: ConfigVersion, config: Configuration | None = None) -> None:
        """`config` is served in place of the version's own."""
        self.version = version.number
        self.config = config = config or version.config
        self.names = Names(config)
        self.routes = {route.name: route for route in config.routes}
        self.offers = catalog.offers(config)
        self.lines = catalog.lines(config)
        self.top_tier = max((offer.tier for offer in self.offers), default=1)
        self.idle_seconds = config.middleware.conversation.idle_timeout.total_seconds()
        self.decider = decider_for(config)

    def tier_of(self, model: str) -> int:
        return next((offer.tier for offer in self.offers if offer.name == model), self.config.fallback_tier)


@dataclass(frozen=True)
class Arms:
    split: Split
    control: Runtime
    candidate: Runtime

    @classmethod
    def of(cls, split: Split, current: ConfigVersion) -> Self:
        def runtime(number: int) -> Runtime:
            version = versions.get(number)
            config = arms.served(version, versions.get(split.base), current)
            without_trials = config.tuning.model_copy(update={"model_trial_rate": 0})
            return Runtime(version, config.model_copy(update={"tuning": without_trials}))

        return cls(split, runtime(split.control), runtime(split.candidate))
