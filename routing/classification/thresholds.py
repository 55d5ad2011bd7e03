"""The score at which a prompt matches, when the configuration names none."""

from routing.configuration.document import Configuration


def default_threshold(config: Configuration) -> float:
    if config.default_similarity_threshold is not None:
        return config.default_similarity_threshold
    return 0.3
