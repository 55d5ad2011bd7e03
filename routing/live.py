"""A process's copy of what the database knows, so that no request waits for a query."""

import threading

from django.utils import timezone

from accounts.keys import live_keys
from core import changes, journal
from routing import budgets, steering
from routing.budgets import Ledger
from routing.configuration import versions
from routing.runtime import Runtime
from routing.steering import Steering
from routing.turns import Client


class Live:
    """Its methods query the database, so they run off the event loop. Its attributes are replaced, not changed."""

    runtime: Runtime
    steering: Steering
    # By the digest of their key.
    clients: dict[str, Client]

    def __init__(self, ledger: Ledger, *, classifies: bool) -> None:
        self._ledger, self._classifies = ledger, classifies
        self._revision = -1
        self._lock = threading.RLock()

    def refresh(self) -> None:
        with self._lock:
            revision = changes.revision()
            if revision == self._revision:
                return
            self.steering = steering.load()
            captured = {one.key: one for one in self.steering.captures}
            self.clients = {
                key.digest: Client(
                    key.name,
                    key.local_only,
                    key.requests_per_minute,
                    key.tokens_per_minute,
                    captured.get(key.pk),
                )
                for key in live_keys()
            }
            runtime = Runtime(versions.current())
            if self._revision < 0 or runtime.config.budgets != self.runtime.config.budgets:
                # No hold covers what was spent before a budget existed, or by a process that has died.
                journal.drain()
                self._ledger.update(budgets.standings(runtime.config.budgets, timezone.now()))
            self.runtime, self._revision = runtime, revision
            if self._classifies and not runtime.decider.is_settled:
                runtime.decider.load_in_background()

    def refresh_spend(self) -> None:
        with self._lock:
            self._ledger.update(budgets.standings(self.runtime.config.budgets, timezone.now()))
