"""The settings for conversations, feedback and tuning."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from routing.configuration.base import Count, Days, Name, Positive, Section, Share, Tag, Tier, TimeSpan

HeaderNames = Annotated[
    tuple[Tag, ...], BeforeValidator(lambda v: v.replace(",", " ").split() if isinstance(v, str) else v)
]


class ConversationSettings(Section):
    enabled: bool = True
    """Route by the whole conversation, not only its newest message."""
    decay_turns: Positive = 3
    """This many easier turns lower the conversation's floor by one tier."""
    idle_timeout: TimeSpan = timedelta(minutes=30)
    """A conversation is forgotten after this long without a turn."""
    short_follow_up_length: Count = 60
    """A message of up to this many characters, without code, keeps the full floor."""
    stick_to_model: bool = True
    """Prefer the model that answered last, and weigh its warm cache."""
    cache_lifetime: TimeSpan = timedelta(minutes=5)
    """How long providers other than Anthropic keep a prompt cache."""
    session_header: HeaderNames = ("x-claude-code-session-id", "session-id")
    """Request headers in which clients name their session."""


class FeedbackSettings(Section):
    enabled: bool = True
    """Notice retries, corrections, overrides, tool errors and empty replies."""
    correction_similarity: Share = 0.72
    """How close a short follow-up must be to an example correction. 0 turns matching by meaning off."""
    correction_margin: Share = 0.12
    """How much closer it must be to the corrections than to the next steps."""


class JudgeSettings(Section):
    enabled: bool = False
    """Have a model grade a sample of cheap answers."""
    model: Name | None = None
    """The catalog model that grades. Choose one stronger than those it grades."""
    sample_rate: Share = 0.02
    """The share of eligible answers that is graded."""
    max_tier: Tier = 2
    """Only answers from models of this tier or below are graded."""
    daily_limit: Count = 100
    """The most answers graded in a day (UTC)."""
    max_characters: Positive = 6000
    """The request and the answer are each cut to this length."""
    failing_grade: Annotated[int, Field(ge=1, le=5)] = 2
    """This grade of 5, or a lower one, counts as feedback."""


class ReliabilitySettings(Section):
    enabled: bool = True
    """Stop sending a model the work that it keeps failing."""
    window: TimeSpan = timedelta(days=7)
    """How far back turns are counted."""
    minimum_turns: Positive = 10
    """A model is judged on some work only after this many turns of it."""
    max_failure_rate: Share = 0.3
    """The share of turns with feedback from which a model may be left out."""
    peer_margin: Share = 0.15
    """How much worse than the other models on the same work it must be."""
    period: TimeSpan = timedelta(days=1)
    """How long it is left out."""


class RetryEscalationSettings(Section):
    enabled: bool = False
    """Send a repeated prompt to a model at least one tier above the one that answered."""
    window: TimeSpan = timedelta(minutes=2)
    """A repeat within this long of the answer is a retry."""


class Middleware(Section):
    conversation: ConversationSettings = ConversationSettings()
    feedback: FeedbackSettings = FeedbackSettings()
    judge: JudgeSettings = JudgeSettings()
    reliability: ReliabilitySettings = ReliabilitySettings()
    retry_escalation: RetryEscalationSettings = RetryEscalationSettings()


class TuningSettings(Section):
    mode: Literal["Apply", "Suggest", "Off"] = "Apply"
    """Whether learned changes are applied, or wait for a person."""
    interval: TimeSpan = timedelta(days=1)
    """The time between runs."""
    new_labels: Positive = 10
    """This many new labels start a run early."""
    minimum_prompts: Count = 20
    """Thresholds and utterances are tuned only from this many labelled prompts on."""
    max_step: Share = 0.02
    """The most that a threshold moves in one run."""
    max_utterances_per_route: Count = 2
    """The most utterances added to a route in one run."""
    local_only_utterances: bool = False
    """Allow local-only prompts to become utterances, which every member can read."""
    feedback_days: Days = 30
    """How far back feedback is used."""
    feedback_weight: Share = 0.5
    """What a prompt labelled by feedback counts for, beside one of your own labels."""
    judge_weight: Share = 0.75
    """What a prompt labelled only by the judge counts for."""
    judge_agreement_pairs: Positive = 10
    """From this many graded answers with a label, the judge's weight follows its agreement with you."""
    hold_days: Days = 30
    """How long an undone or dismissed change is not made again."""
    stronger_evidence: Annotated[float, Field(ge=1, le=1000)] = 2
    """A held change returns, as a suggestion, when its evidence is this many times stronger."""
    model_trial_rate: Share = 0.05
    """The share of a route's plain matches that try a cheaper model. 0 turns trials off."""
    model_trial_turns: Positive = 20
    """The turns a trial needs before it is first judged."""
    model_trial_margin: Share = 0.05
    """How much more feedback the cheaper model may draw."""
    trial_evidence: Literal["Proven", "Margin"] = "Proven"
    """Proven goes on until a sequential test decides. Margin decides on the first turns alone."""
