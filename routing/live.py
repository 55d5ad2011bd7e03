"""A process's copy of what the database knows, so that no request waits for a query."""

import logging
import threading

from django.utils import timezone

from accounts.keys import live_keys
from core import changes, journal
from core.errors import Refused
from routing import budgets, steering
from routing.budgets import Ledger
from routing.configuration import versions
from routing.models import ConfigVersion
from routing.privacy import Marks
from routing.runtime import Arms, Runtime
from routing.steering import Steering
from routing.turns import Client

logger = logging.getLogger(__name__)


class Live:
    """Its methods query the database, so they run off the event loop. Its attributes are replaced, not changed."""

    runtime: Runtime
    steering: Steering
    # By the digest of their key.
    clients: dict[str, Client]
    # By the id of their agent.
    arms: dict[int, Arms]

    def __init__(self, ledger: Ledger, marks: Marks, *, classifies: bool) -> None:
        self._ledger, self._marks, self._classifies = ledger, marks, classifies
        self._revision = -1
        self._lock = threading.RLock()

    def refresh(self) -> None:
        with self._lock:
            revision = changes.revision()
            if revision == self._revision:
                return
            self.steering = steering.load()
            self._marks.lifted = self.steering.lifted
            captured = {one.key: one for one in self.steering.captures}
            clients = {
                key.digest: Client(
                    key.name,
                    key.local_only,
                    key.requests_per_minute,
                    key.tokens_per_minute,
                    captured.get(key.pk),
                )
                for key in live_keys()
            }
            current = versions.current()
            self.arms = self._load_arms(current) if self._classifies else {}
            runtime = Runtime(current)
            if self._revision < 0 or runtime.config.budgets != self.runtime.config.budgets:
                # No hold covers what was spent before a budget existed, or by a process that has died.
                journal.drain()
                self._ledger.update(budgets.standings(runtime.config.budgets, timezone.now()))
            # Together, or a new key could be served before the budget that was set for it.
            self.runtime, self.clients, self._revision = runtime, clients, revision
            if self._classifies and not runtime.decider.is_settled:
                runtime.decider.load_in_background()

    def _load_arms(self, current: ConfigVersion) -> dict[int, Arms]:
        found = {}
        for split in self.steering.splits:
            try:
                found[split.agent] = arms = Arms.of(split, current)
            except Refused as error:
                logger.error("Rollout %s does not fit version %s: %s", split.rollout, current.number, error)
                continue
            for decider in {arms.control.decider, arms.candidate.decider}:
                if not decider.is_settled:
                    decider.load_in_background()
        return found

    def refresh_spend(self) -> None:
        with self._lock:
            self._ledger.update(budgets.standings(self.runtime.config.budgets, timezone.now()))
