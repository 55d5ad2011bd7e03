"""Importing a module here makes its jobs known to the workers."""

from django.utils import timezone

from core.schedule import every
from graders import aligning, backlog, deletion, grouping, production, watching
from graders.capture import sweeping
from graders.importing import uploads
from graders.rollouts import actions as rollouts
from graders.rollouts.watching import publish

__all__ = ["aligning", "deletion", "grouping", "production", "sweeping", "uploads"]


@every(2)
def sweep_pending_verdicts() -> None:
    backlog.wake_all()


@every(60)
def watch_graders() -> None:
    watching.watch(timezone.now().date())


@every(3)
def look_at_rollouts() -> None:
    rollouts.look_at_all()


@every(60)
def tidy_rollouts() -> None:
    """A deleted agent takes its rollouts with it, and the gateway has to hear of that."""
    publish()
