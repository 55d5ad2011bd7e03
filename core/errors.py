"""What an action raises when it will not do what was asked. Pages, API and commands each show these once."""

from collections.abc import Mapping


class Refused(Exception):
    """The message is for the person who asked: it names the cause and the place."""

    status = 400


class Invalid(Refused):
    """`problems` maps a place (a field path, "line 7") to what is wrong there."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        self.problems = dict(problems)
        super().__init__("; ".join(f"{place}: {why}" if place else why for place, why in problems.items()))


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    status = 409


class TooLarge(Refused):
    status = 413


class Unavailable(Refused):
    """Something outside Turnout, such as a provider or the model hub, did not answer as needed."""

    status = 502
