"""Classification for live requests: off the event loop, remembered for repeats, and never an exception."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Sequence
from time import monotonic

from django.db import connection

from routing.batching import Batcher
from routing.classification.classifier import Classifier
from routing.classification.decision import Decision, Reason, Rules, undecided
from routing.configuration.document import Configuration
from routing.conversations import fingerprint
from routing.vectors import classifier_for

logger = logging.getLogger(__name__)

_REMEMBERED = 8192
_RETRY_SECONDS = 15


class Decider:
    def __init__(self, config: Configuration) -> None:
        self.undecided = undecided(Rules.of(config, 0))
        # Why there is no classifier, after an attempt to load it.
        self.fault = ""
        self._config = config
        self._batcher = Batcher(config)
        self._classifier: Classifier | None = None
        self._loading = threading.Lock()
        self._next_attempt = 0.0
        self._decisions: OrderedDict[str, Decision] = OrderedDict()

    @property
    def is_settled(self) -> bool:
        return bool(self._classifier or self.fault)

    def load_in_background(self) -> None:
        threading.Thread(target=self.classifier, daemon=True).start()

    def classifier(self) -> Classifier | None:
        """Blocks for the first load. Later attempts hold up only the caller who makes them."""
        if (
            not self._classifier
            and monotonic() >= self._next_attempt
            and self._loading.acquire(not self.fault)
        ):
            try:
                if not self._classifier and monotonic() >= self._next_attempt:
                    self._classifier, self.fault = classifier_for(self._config), ""
            except Exception as error:
                self.fault, self._next_attempt = (
                    str(error) or type(error).__name__,
                    monotonic() + _RETRY_SECONDS,
                )
                logger.warning("Prompts get the fallback tier until the embedder works: %s", self.fault)
            finally:
                self._loading.release()
                if not connection.in_atomic_block:
                    connection.close()
        return self._classifier

    def classify(self, prompt: str) -> Decision:
        return self._classify_all([prompt])[0]

    def _classify_all(self, prompts: Sequence[str]) -> list[Decision]:
        classifier = self.classifier()
        return classifier.classify_all(prompts) if classifier else [self.undecided] * len(prompts)

    async def decide(self, prompt: str) -> Decision:
        digest = fingerprint(prompt)
        if decision := self._decisions.get(digest):
            self._decisions.move_to_end(digest)
            return decision
        decision = await self._batcher.decide(prompt, self._classify_all)
        if decision.reason is not Reason.CLASSIFIER_FAILURE:
            self._decisions[digest] = decision
            if len(self._decisions) > _REMEMBERED:
                self._decisions.popitem(last=False)
        return decision
