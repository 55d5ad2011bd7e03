"""Notices that a model or connector has a new name, however the change was made."""

from datetime import datetime

from routing.configuration.document import Configuration
from routing.models import Renaming


def _identities(config: Configuration) -> dict[tuple[str, str], tuple[str, ...]]:
    addresses = {connector.name: connector.base_url for connector in config.connectors}
    return {("Connector", name): (address,) for name, address in addresses.items()} | {
        ("Model", model.name): (addresses[model.connector], model.model) for model in config.models
    }


def record(before: Configuration, after: Configuration) -> None:
    old, new = _identities(before), _identities(after)
    Renaming.objects.bulk_create(
        Renaming(scope=gone[0], old=gone[1], new=come[1])
        for gone in old.keys() - new.keys()
        for come in new.keys() - old.keys()
        if old[gone] == new[come]
    )


def former_names(scope: str, since: datetime) -> dict[str, set[str]]:
    """For each name that was given since then, the names that came before it."""
    former: dict[str, set[str]] = {}
    renamings = Renaming.objects.filter(scope=scope, created_at__gte=since).order_by("id")
    for old, new in renamings.values_list("old", "new"):
        former.setdefault(new, set()).update({old, *former.get(old, ())} - {new})
    return former
