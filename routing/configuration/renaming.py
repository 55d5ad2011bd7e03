"""Notices that a route, model or connector has a new name, however the change was made."""

from datetime import datetime

from django.apps import apps

from routing.configuration.document import Configuration
from routing.models import FollowsNames, NameChanges, Renaming


def _identities(config: Configuration) -> dict[tuple[str, str], tuple[str, ...]]:
    addresses = {connector.name: connector.base_url for connector in config.connectors}
    return {("Connector", name): (address,) for name, address in addresses.items()} | {
        ("Model", model.name): (addresses[model.connector], model.model) for model in config.models
    }


def _renamings(before: Configuration, after: Configuration) -> list[Renaming]:
    old, new = _identities(before), _identities(after)
    return [
        Renaming(scope=gone[0], old=gone[1], new=come[1])
        for gone in sorted(old.keys() - new.keys())
        for come in sorted(new.keys() - old.keys())
        if old[gone] == new[come]
    ]


def _renamed_routes(before: Configuration, after: Configuration) -> dict[str, str]:
    """A route is known again by more than half of its utterances."""
    old, new = ({route.name: route.utterances for route in config.routes} for config in (before, after))
    return {
        gone: come
        for gone in sorted(old.keys() - new.keys())
        for come in sorted(new.keys() - old.keys())
        if 2 * len(set(old[gone]).intersection(new[come])) > len(set(old[gone]))
    }


def record(before: Configuration, after: Configuration, *, is_in_force: bool) -> None:
    """Call in the transaction that stores `after`. If that is put in force, the rows that hold a name follow."""
    renamings, routes = _renamings(before, after), _renamed_routes(before, after)
    renamings += [Renaming(scope="Route", old=old, new=new) for old, new in routes.items()]
    Renaming.objects.bulk_create(renamings)
    if not is_in_force:
        return
    models = {one.old: one.new for one in renamings if one.scope == "Model"}
    kept = {route.name: route.local_only for route in after.routes}
    gone = [route.name for route in before.routes if route.local_only and route.name not in kept]
    private = [name for name in gone if not (name in routes and kept[routes[name]])]
    if routes or models or private:
        for model in apps.get_models():
            if issubclass(model, FollowsNames):
                model.follow(NameChanges(routes, models, private))


def former_names(scope: str, since: datetime) -> dict[str, set[str]]:
    """For each name that was given since then, the names that came before it."""
    former: dict[str, set[str]] = {}
    renamings = Renaming.objects.filter(scope=scope, created_at__gte=since).order_by("id")
    for old, new in renamings.values_list("old", "new"):
        former.setdefault(new, set()).update({old, *former.get(old, ())} - {new})
    return former
