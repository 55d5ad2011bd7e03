"""When tuning leaves everything as it is."""

from graders.models import Rollout
from graders.rollouts import watching
from routing.configuration.document import Configuration
from tuning.models import Learning


def reason(config: Configuration) -> str | None:
    """Why no run may change anything and no trial be served, or None.

    Runs ask again under `versions.lock()` before they write. Whoever brings a reason about should do so
    under that lock too, and then call `trials.steer()`, or trials go on for a few seconds more.
    """
    if config.tuning.mode == "Off":
        return "Tuning is off."
    if Learning.get().paused:
        return "Learning is paused."
    if rollout := watching.serving().exclude(state=Rollout.State.FAILED).first():
        return f"{rollout} is open. Tuning stands still until it fails, or is promoted or stopped."
    return None
