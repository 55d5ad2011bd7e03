"""What calls have shown of each model: whether it is down, how fast it is, how much it reads from its cache."""

from collections.abc import Sequence

from core.store import Store, Table

COOLDOWNS = Table("cooldown", 10_000)
COOLDOWN_SECONDS = 30
# Averages follow about the last twenty calls.
_WEIGHT = 0.05


class Health:
    """Cooldowns are shared between processes; the averages are each process's own."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cooling_until: dict[str, float] = {}
        self.seconds_to_answer: dict[str, float] = {}
        self.cached_share: dict[str | None, float] = {}

    def cooling(self, now: float) -> list[str]:
        return [model for model, until in self._cooling_until.items() if until > now]

    async def cool(self, model: str, seconds: float, now: float) -> None:
        self._cooling_until[model] = now + seconds
        await self._store.set(COOLDOWNS, model, now + seconds, seconds)

    def answered(self, model: str, route: str | None, seconds: float, cached_share: float) -> None:
        before = self.seconds_to_answer.get(model, seconds)
        self.seconds_to_answer[model] = before + _WEIGHT * (seconds - before)
        share = self.cached_share.get(route, 0)
        self.cached_share[route] = share + _WEIGHT * (cached_share - share)

    async def refresh(self, models: Sequence[str], now: float) -> None:
        shared = await self._store.get_many(COOLDOWNS, models)
        known = self._cooling_until | {
            model: until for model, until in zip(models, shared, strict=True) if until
        }
        self._cooling_until = {model: until for model, until in known.items() if until > now}
