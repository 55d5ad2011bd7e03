"""One request on its way through the router, and all that has been learned about it so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import getrandbits
from time import time
from typing import Literal, NamedTuple

from protocols.errors import ApiError
from protocols.exchange import Exchange, Outcome
from protocols.requests import ClientRequest
from protocols.wire import Protocol
from routing.budgets import Hold
from routing.catalog import Offer
from routing.choices import AUTO, Choice
from routing.classification.decision import Decision
from routing.conversations import NEW, Answered, Conversation, Floor, fingerprint
from routing.runtime import Runtime
from routing.selection import Ranking
from routing.steering import Captured, Trial

# Providers cache no shorter prompt.
_SMALLEST_CACHED = 1024


@dataclass(frozen=True, slots=True)
class Client:
    """A gateway key, or a part of Turnout that calls models, such as "(judge)"."""

    name: str
    local_only: bool = False
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None
    captured: Captured | None = None


class Privacy(NamedTuple):
    """Why a request is local-only."""

    cause: Literal["Key", "Callout", "Route", "TooLong", "Earlier", "Quote", "ClassifierFailure", "Outage"]
    # Of the marks that it met or made.
    origins: Sequence[str] = ()
    route: str | None = None
    score: float | None = None


@dataclass(slots=True)
class Turn:
    client: Client
    remote: bool
    protocol: Protocol
    runtime: Runtime
    began: float = field(default_factory=time)
    id: str = field(init=False)

    # From planning.
    request: ClientRequest | None = None
    prompt: str = ""
    prompt_hash: str = ""
    # What a callout in the newest message chose, if it had one.
    callout: Choice | None = None
    choice: Choice = AUTO
    decision: Decision | None = None
    privacy: Privacy | None = None
    by_router: bool = False
    session: str = ""
    conversation_key: str = ""
    conversation: Conversation = NEW
    floor: Floor = NEW.floor
    first_turn: bool = False
    # The turn that this one follows, repeats, or returns tool results for.
    previous: Answered | None = None
    # 1 the first time that the previous prompt comes again, 2 the second time, and so on.
    repeats: int = 0
    # The connector that keeps the history, if the client left it there and it is known which.
    keeper: str | None = None
    ranking: Ranking | None = None
    trial: Trial | None = None

    # From dispatch. `offer` and `exchange` are those of the latest attempt.
    offer: Offer | None = None
    exchange: Exchange | None = None
    failovers: list[dict[str, str]] = field(default_factory=list)
    # The models that were cooling down, or that failed on this request.
    passed_over: list[str] = field(default_factory=list)
    hold: Hold = field(default_factory=list)
    budget_warning: str = ""
    # Whether the latest attempt may have cost something.
    billable: bool = False
    called_at: float = 0
    first_output_at: float | None = None

    # From the end.
    error: ApiError | None = None
    cancelled: bool = False
    outcome: Outcome | None = None
    cost: float = 0
    recorded: bool = False

    def __post_init__(self) -> None:
        self.id = f"{int(self.began * 1e6):014x}{getrandbits(72):018x}"

    @property
    def answered(self) -> bool:
        return self.outcome is not None and not self.error and not self.cancelled

    @property
    def is_tool_result(self) -> bool:
        return bool(self.request and self.request.is_tool_result)

    @property
    def asked_hash(self) -> str:
        """Like `prompt_hash`, but the same words about another picture or file are another question."""
        attachment = self.request and self.request.survey.newest_attachment
        return fingerprint(self.prompt_hash, attachment) if attachment else self.prompt_hash

    @property
    def task_id(self) -> str:
        """The id of the turn that a person started, which for tool results is an earlier one."""
        return self.previous.id if self.previous and self.is_tool_result else self.id

    @property
    def lost_cache_tokens(self) -> int:
        """The part of the previous turn's input that went uncached through a change of model, or one with no cache."""
        previous, offer = self.previous, self.offer
        if not (previous and offer and self.outcome) or previous.input_tokens < _SMALLEST_CACHED:
            return 0
        lifetime = self.runtime.config.middleware.conversation.cache_lifetime.total_seconds()
        is_warm = self.conversation.warm is not None or self.began - previous.at <= lifetime
        if not is_warm or (previous.model == offer.name and offer.prices.cache_read < offer.prices.input):
            return 0
        usage = self.outcome.usage
        return max(0, min(previous.input_tokens, usage.prompt_tokens) - usage.cache_read_tokens)

    @property
    def _got_first_choice(self) -> bool:
        return self.ranking is not None and self.offer is self.ranking.candidates[0]

    @property
    def sticky(self) -> bool:
        return self.ranking is not None and self.ranking.sticky and self._got_first_choice

    @property
    def selection(self) -> str:
        return self.ranking.why if self.ranking and self._got_first_choice else ""

    @property
    def degraded(self) -> bool:
        return bool(self.ranking and self.offer and self.ranking.is_degraded(self.offer))

    @property
    def is_always_translated(self) -> bool:
        """Whichever candidate answers."""
        candidates = self.ranking.candidates if self.ranking else ()
        return all(self.runtime.lines[one.name].target.protocol is not self.protocol for one in candidates)

    @property
    def on_trial(self) -> bool:
        return bool(self.offer and self.trial and self.offer.name == self.trial.model)

    @property
    def is_trial_turn(self) -> bool:
        """Also when the model on trial failed, and another answered."""
        trial = self.trial
        return bool(trial and (self.on_trial or any(one["model"] == trial.model for one in self.failovers)))
