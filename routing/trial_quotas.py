"""Stops a trial at its number of turns. Tuning does that too, from the activity log, but seconds later."""

from core.store import Store, Table
from routing.steering import Trial

_TURNS = Table("trial", 1000)
_KEPT_SECONDS = 24 * 3600


async def is_used_up(store: Store, trial: Trial) -> bool:
    return trial.turns is not None and (await store.get(_TURNS, str(trial.number)) or 0) >= trial.turns


async def count(store: Store, trial: Trial) -> None:
    await store.add(_TURNS, str(trial.number), 1, _KEPT_SECONDS)
