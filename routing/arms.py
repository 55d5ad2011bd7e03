"""The configurations that a rollout's arms are served with, and which arm a conversation draws."""

from hashlib import blake2b

from routing.configuration.document import Configuration, Connector, Embeddings, Model, Route
from routing.models import ConfigVersion


def draws_candidate(salt: str, name: str, share: float) -> bool:
    """Random, since the salt is secret, and the same in every process."""
    return int.from_bytes(blake2b(f"{salt} {name}".encode(), digest_size=8).digest()) < share * 2**64


def served(version: ConfigVersion, base: ConfigVersion, current: ConfigVersion) -> Configuration:
    """`version` with the current privacy settings, keys and budgets. `base` was in force at the start."""
    arm, now = version.config, current.config
    connectors = [_connector(one, base.config, now) for one in arm.connectors]
    addresses = {connector.name: connector.base_url for connector in connectors}
    models = [_model(one, addresses[one.connector], now) for one in arm.models]
    known = {"Model": {model.name for model in models}, "Connector": addresses.keys()}
    return arm.replace(
        connectors=connectors,
        models=models,
        routes=_routes(arm, now),
        embeddings=_embeddings(arm.embeddings, now),
        local_only_passages=now.local_only_passages,
        state=now.state,
        budgets=[one for one in now.budgets if one.scope == "Key" or one.name in known[one.scope]],
    )


def _connector(own: Connector, base: Configuration, now: Configuration) -> Connector:
    namesake = next((one for one in now.connectors if one.name == own.name), None)
    kin = [one for one in (namesake, *now.connectors) if one and one.base_url == own.base_url]
    was_in_use = any(one.base_url == own.base_url and one.enabled for one in base.connectors)
    if kin:
        enabled = own.enabled and (kin[0].enabled or not was_in_use)
        current = {"api_key": kin[0].api_key, "allow_remote_clients": kin[0].allow_remote_clients}
        return own.model_copy(update=current | {"enabled": enabled})
    if was_in_use:
        # It has been moved or removed since the start, so its old address and key are no longer to be used.
        return namesake or own.model_copy(update={"enabled": False})
    allowed = own.allow_remote_clients and (namesake is None or namesake.allow_remote_clients)
    return own.model_copy(update={"allow_remote_clients": allowed})


def _model(own: Model, address: str, now: Configuration) -> Model:
    addresses = {connector.name: connector.base_url for connector in now.connectors}
    same = [one for one in now.models if (addresses[one.connector], one.model) == (address, own.model)]
    if same:
        is_local = next((one for one in same if one.name == own.name), same[0]).is_local
    else:
        is_local = own.is_local and all(one.is_local for one in now.models if one.name == own.name)
    return own.model_copy(update={"is_local": is_local})


def _routes(arm: Configuration, now: Configuration) -> list[Route]:
    routes = {route.name.lower(): route.model_copy(update={"local_only": False}) for route in arm.routes}
    models = {model.name for model in arm.models}
    for route in now.routes:
        if route.local_only:
            preferred = route.preferred_model if route.preferred_model in models else None
            routes[route.name.lower()] = route.model_copy(update={"preferred_model": preferred})
    return list(routes.values())


def _embeddings(own: Embeddings, now: Configuration) -> Embeddings:
    if own.base_url and own.base_url == now.embeddings.base_url:
        own = own.model_copy(update={"api_key": now.embeddings.api_key, "is_local": now.embeddings.is_local})
    elif own.provider == "OpenAICompatible":
        own = own.model_copy(update={"is_local": False})
    return now.embeddings if own.is_remote and now.has_local_only_route else own
