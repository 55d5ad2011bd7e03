"""The small local model that answers until a real provider is added."""

from accounts.audit import Actor
from routing.configuration import edits, versions
from routing.configuration.document import Configuration, Connector, Model

STARTER = "starter"


def offer_starter_model(base_url: str, model_id: str) -> bool:
    """Puts the starter in the catalog, at this address, unless a real provider is there. Says if it is in."""

    def offer(config: Configuration) -> Configuration:
        if any(connector.name == STARTER for connector in config.connectors):
            moved = [
                c.model_copy(update={"base_url": base_url}) if c.name == STARTER else c
                for c in config.connectors
            ]
            return config.replace(connectors=moved)
        if config.models:
            return config
        return config.replace(
            connectors=[*config.connectors, Connector(name=STARTER, base_url=base_url)],
            models=[
                Model(
                    name=STARTER,
                    connector=STARTER,
                    model=model_id,
                    tier=1,
                    is_local=True,
                    context_window=8192,
                    max_output_tokens=512,
                    max_tokens_field="max_tokens",
                )
            ],
        )

    version = versions.edit(Actor.system("serve"), offer, source="starter", note="The starter model")
    return any(model.connector == STARTER for model in version.config.models)


def without_starter_model(config: Configuration) -> Configuration:
    return edits.retire_connector(config, STARTER)
