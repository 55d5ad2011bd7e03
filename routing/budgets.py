"""Budgets that hold under concurrency.

Spend is read from the usage totals, a moment late. Whatever those do not show yet is held in the shared store:
the most that each running call could cost, then its real cost until the totals have caught up. A call is refused
only on what was really spent. If it is the holds that fill the budget, it waits to see how they turn out.
"""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from time import time

from django.db.models import F, Sum

from core.store import Store, Table
from protocols.errors import ApiError, ErrorKind
from routing.catalog import Offer
from routing.configuration import renaming
from routing.configuration.document import Budget
from routing.models import UsageTotal

WARNING_SHARE = 0.8

_HOLDS = Table("hold", 100_000)
# Holds are counted in this period and the one before, so that those of a killed process lapse.
_HOLD_SECONDS = 600
# Every process has read the totals again within this time.
_CATCH_UP_SECONDS = 1.0
_LONGEST_WAIT = 60
_COLUMNS = {"Key": "client", "Model": "model", "Connector": "connector"}


@dataclass(frozen=True, slots=True)
class Standing:
    budget: Budget
    used: float
    resets_at: datetime

    @property
    def limit(self) -> float:
        return self.budget.tokens or 0 if self.budget.money is None else self.budget.money

    @property
    def share(self) -> float:
        # Rounded, so that ten calls at a tenth each do spend all of it.
        return round(self.used / self.limit, 9) if self.limit else 1.0

    def __str__(self) -> str:
        budget = self.budget
        size = f"{budget.tokens:,} tokens" if budget.money is None else f"${budget.money:,.10g}"
        return f"the budget of {size} a {budget.period.lower()} for {budget.scope.lower()} {budget.name}"


class Spent(ApiError):
    def __init__(self, standing: Standing, now: float) -> None:
        message = (
            f"Nothing is left of {standing}. It starts again at {standing.resets_at:%Y-%m-%d %H:%M} UTC."
        )
        super().__init__(ErrorKind.OVER_BUDGET, message, retry_after=standing.resets_at.timestamp() - now)
        self.scope = standing.budget.scope


def period_bounds(period: str, now: datetime) -> tuple[datetime, datetime]:
    day = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    if period == "Day":
        return day, day + timedelta(days=1)
    if period == "Week":
        monday = day - timedelta(days=day.weekday())
        return monday, monday + timedelta(days=7)
    return day.replace(day=1), (day.replace(day=1) + timedelta(days=32)).replace(day=1)


def standings(budgets: Sequence[Budget], now: datetime) -> list[Standing]:
    totals: dict[tuple[str, str, str], tuple[float, int]] = {}
    for scope, period in {(budget.scope, budget.period) for budget in budgets}:
        start = period_bounds(period, now)[0]
        rows = UsageTotal.objects.filter(span="day", start__gte=start)
        sums = rows.values_list(_COLUMNS[scope]).annotate(
            Sum("cost"), n=Sum(F("input_tokens") + F("output_tokens"))
        )
        by_name = {name: (money, tokens) for name, money, tokens in sums}
        totals |= {(scope, period, name): used for name, used in by_name.items()}
        for name, former in renaming.former_names(scope, start).items() if scope != "Key" else ():
            money, tokens = zip(*(by_name.get(each, (0, 0)) for each in (name, *former)), strict=True)
            totals[scope, period, name] = sum(money), sum(tokens)
    return [
        Standing(
            budget,
            totals.get((budget.scope, budget.period, budget.name), (0, 0))[budget.money is None],
            period_bounds(budget.period, now)[1],
        )
        for budget in budgets
    ]


@dataclass(slots=True)
class _Account:
    """A budget in the store's whole numbers: tokens, or billionths of money."""

    standing: Standing
    counter: str
    in_money: bool
    left: int
    warning: str

    def amount(self, cost: float, tokens: int) -> int:
        return round(cost * 1e9) if self.in_money else tokens


Hold = list[tuple[_Account, str, int]]


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._accounts: dict[tuple[str, str], list[_Account]] = {}
        self._settled: Counter[str] = Counter()
        self._stored: deque[tuple[float, Counter[str]]] = deque()

    def update(self, current: Sequence[Standing]) -> None:
        accounts: dict[tuple[str, str], list[_Account]] = {}
        for standing in current:
            budget, in_money = standing.budget, standing.budget.money is not None
            left = round((standing.limit - standing.used) * (1e9 if in_money else 1))
            counter = f"{budget.scope}:{budget.period}:{budget.money}:{budget.tokens}:{budget.name}"
            same_name = accounts.setdefault((budget.scope, budget.name), [])
            if all(account.counter != counter for account in same_name):
                warning = (
                    f"{standing.share:.0%} used of {standing}" if standing.share >= WARNING_SHARE else ""
                )
                same_name.append(_Account(standing, counter, in_money, left, warning))
        self._accounts = accounts

    def _covering(self, client: str, offer: Offer) -> list[_Account]:
        find = self._accounts.get
        return [
            *find(("Key", client), ()),
            *find(("Model", offer.name), ()),
            *find(("Connector", offer.connector), ()),
        ]

    def warning(self, hold: Hold) -> str:
        return "; ".join([account.warning for account, _, _ in hold if account.warning])

    async def hold(self, client: str, offer: Offer, most_cost: float, most_tokens: int) -> Hold:
        """Raises `Spent`, or a rate limit if running calls keep the budget in doubt for too long."""
        began = now = time()
        while True:
            accounts = self._covering(client, offer)
            for account in accounts:
                if account.left <= 0:
                    raise Spent(account.standing, now)
            hold: Hold = []
            try:
                full = await self._place(hold, accounts, most_cost, most_tokens, now)
            except BaseException:
                await self.settle(hold, 0, 0)
                raise
            if full is None:
                return hold
            await self.settle(hold, 0, 0)
            if now - began > _LONGEST_WAIT:
                message = f"Requests that are still running may use up {full.standing}."
                raise ApiError(ErrorKind.RATE_LIMIT, message, retry_after=5)
            await asyncio.sleep(0.05)
            now = time()

    async def _place(
        self, hold: Hold, accounts: list[_Account], cost: float, tokens: int, now: float
    ) -> _Account | None:
        """Adds to `hold` account by account, and returns the first one that others' holds had already filled."""
        period = int(now // _HOLD_SECONDS)
        for account in accounts:
            key, amount = f"{period}:{account.counter}", account.amount(cost, tokens)
            # Noted first, since the addition is made even if this call is cancelled while it waits.
            hold.append((account, key, amount))
            held = await self._store.add(_HOLDS, key, amount, 2 * _HOLD_SECONDS)
            held += await self._store.get(_HOLDS, f"{period - 1}:{account.counter}") or 0
            if held - amount >= account.left:
                return account
        return None

    async def settle(self, hold: Hold, cost: float, tokens: int) -> None:
        """Empties `hold`. Call it after the usage record is in the journal."""
        while hold:
            account, key, held = hold.pop()
            real = account.amount(cost, tokens)
            self._settled[key] += real
            await self._store.add(_HOLDS, key, real - held, 2 * _HOLD_SECONDS)

    @asynccontextmanager
    async def catching_up(self) -> AsyncIterator[None]:
        """Wraps the storing of usage. What was settled before it is let go a moment after it."""
        await self.carry_over(time())
        settled, self._settled = self._settled, Counter()
        try:
            yield
        except BaseException:
            self._settled.update(settled)
            raise
        self._stored.append((time(), settled))
        await self.release(time() - _CATCH_UP_SECONDS)

    async def carry_over(self, now: float) -> None:
        """Spend that is not stored yet must not lapse like a hold, however long the database is down."""
        period = str(int(now // _HOLD_SECONDS))
        for old in [key for key in self._settled if key.partition(":")[0] != period]:
            amount, new = self._settled.pop(old), f"{period}:{old.partition(':')[2]}"
            self._settled[new] += amount
            await self._store.add(_HOLDS, new, amount, 2 * _HOLD_SECONDS)
            await self._store.add(_HOLDS, old, -amount, 2 * _HOLD_SECONDS)

    async def release(self, stored_before: float) -> None:
        while self._stored and self._stored[0][0] <= stored_before:
            for key, amount in self._stored.popleft()[1].items():
                await self._store.add(_HOLDS, key, -amount, 2 * _HOLD_SECONDS)
