"""Trials of cheaper models: starting them, handing the gateway its shares, and concluding them."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from accounts import audit
from evaluation.sequential import compare
from feedback import reliability
from routing import catalog, steering
from routing.activity import first_id_at
from routing.catalog import Offer
from routing.configuration import versions
from routing.configuration.document import Configuration, Route
from routing.conversations import fingerprint
from tuning import ledger, standstill, trial_rules, trial_turns
from tuning.ledger import TUNER
from tuning.models import Change, Trial
from tuning.setting import Kind, route_named
from tuning.trial_rules import Ruling
from tuning.trial_turns import Counts

State, Stage = Change.State, Trial.Stage


def may_run(config: Configuration) -> bool:
    """Without feedback every model would look flawless."""
    wanted = config.tuning.mode == "Apply" and config.tuning.model_trial_rate > 0
    return wanted and config.middleware.feedback.enabled and not standstill.reason(config)


def unfinished() -> QuerySet[Trial]:
    return Trial.objects.filter(change__state__in=Change.OPEN).select_related("change").order_by("pk")


def _offers(config: Configuration) -> dict[str, Offer]:
    return {offer.name: offer for offer in catalog.offers(config)}


def _premises(config: Configuration, route_name: str, *models: str) -> str:
    route, offers = route_named(config, route_name), _offers(config)
    needs = route and (route.tier, route.local_only, route.required_capabilities, route.preferred_model)
    served = [model for model in config.models if model.name in models and model.name in offers]
    return fingerprint(repr(needs), *sorted(model.model_dump_json() for model in served))


def still_stands(trial: Trial, config: Configuration) -> bool:
    return trial.premises == _premises(config, trial.change.route, trial.change.new, trial.incumbent)


def plan(config: Configuration, now: datetime) -> list[Trial]:
    """The trials that could start, not saved yet."""
    if not may_run(config):
        return []
    busy = set(unfinished().values_list("change__route", flat=True))
    left_out = [(standing.model, standing.route) for standing in reliability.excluded()]
    found = (_planned(route, config, left_out, now) for route in config.routes if route.name not in busy)
    return [trial for trial in found if trial]


def _planned(
    route: Route, config: Configuration, left_out: Sequence[tuple[str, str]], now: datetime
) -> Trial | None:
    settings, offers = config.tuning, _offers(config)
    history = Change.objects.filter(kind=Kind.MODEL, route=route.name)
    learned = history.filter(state=State.APPLIED).values_list("new", flat=True)
    if route.preferred_model and route.preferred_model not in learned:
        return None  # A person chose it.
    service = trial_turns.service(
        route.name,
        route.preferred_model,
        now - timedelta(days=settings.feedback_days),
        history.filter(state=State.UNDONE).aggregate(last=Max("ended_at"))["last"],
        config.middleware.reliability.minimum_turns,
    )
    if not service or (service.model, route.name) in left_out or not (incumbent := offers.get(service.model)):
        return None
    needed = {*route.required_capabilities, *(["tools"] if service.mostly_tools else [])}
    able = [
        offer
        for offer in offers.values()
        if needed <= offer.capabilities
        and (offer.is_local or not route.local_only)
        and (offer.name, route.name) not in left_out
    ]
    held = history.filter(holds=True, ended_at__gt=now - timedelta(days=settings.hold_days))
    held_offers = [offers[name] for name in held.values_list("new", flat=True) if name in offers]
    if not (cheaper := trial_rules.next_cheaper(incumbent, able, service.cached_shares, held_offers)):
        return None
    why = (
        f"{cheaper.name} (tier {cheaper.tier}) is the next cheaper model after {incumbent.name} "
        f"(tier {incumbent.tier}), where {service.tally}. It gets {settings.model_trial_rate * 100:g}% of "
        f"the route's plain matches until it has {settings.model_trial_turns} turns."
    )
    change = Change(
        kind=Kind.MODEL,
        route=route.name,
        old=route.preferred_model,
        new=cheaper.name,
        state=State.TRIAL,
        why=why,
    )
    premises = _premises(config, route.name, cheaper.name, incumbent.name)
    return Trial(change=change, incumbent=incumbent.name, premises=premises)


def start(trial: Trial) -> None:
    trial.change.created_at = timezone.now()
    trial.change.save()
    trial.save()
    audit.record(TUNER, "tuning.start_trial", f"change {trial.change.pk}")


def judge(config: Configuration, until: datetime) -> list[Change]:
    """Rules on each trial by its turns before `until`, and returns those that moved on. Hold the lock."""
    if not may_run(config):
        return []
    moved = []
    for trial in unfinished().exclude(stage=Stage.PASSED):
        if still_stands(trial, config) and _judged(trial, config, until):
            moved.append(trial.change)
    return moved


def _judged(trial: Trial, config: Configuration, until: datetime) -> bool:
    change, settings = trial.change, config.tuning
    counts = _counted(trial, config, until)
    _note(trial, counts, config)
    ruling = trial_rules.ruling(counts.figures, trial.stage == Stage.PROVING, settings)
    if ruling is Ruling.WAIT:
        return False
    if ruling is Ruling.WIDEN:
        trial.stage, change.state = Stage.PROVING, State.SUGGESTED
    change.why = _evidence(trial, counts, ruling, config)
    if ruling is Ruling.DROP:
        _drop(change)
    elif ruling is Ruling.PROMOTE and not _was_turned_down(change):
        ledger.enact(TUNER, change)
    elif ruling is Ruling.PROMOTE:
        trial.stage, change.state = Stage.PASSED, State.SUGGESTED
    change.save()
    trial.save()
    return True


def _was_turned_down(change: Change) -> bool:
    refused = Change.objects.filter(kind=Kind.MODEL, route=change.route, holds=True).exclude(
        state=State.DROPPED
    )
    return change.new in refused.values_list("new", flat=True)


def _drop(change: Change) -> None:
    change.end(State.DROPPED, TUNER.name)
    audit.record(TUNER, "tuning.drop_trial", f"change {change.pk}")


def _counted(trial: Trial, config: Configuration, until: datetime) -> Counts:
    return trial_turns.count(trial, _offers(config)[trial.change.new], config, until)


def _note(trial: Trial, counts: Counts, config: Configuration) -> None:
    found = compare(
        *trial_rules.matched(counts.figures.periods, config.tuning), config.tuning.model_trial_margin
    )
    trial.turns, trial.with_feedback = counts.tried.turns + counts.failures, counts.tried.with_feedback
    trial.difference, trial.low, trial.high = found.difference, found.low, found.high
    trial.save()


def _evidence(trial: Trial, counts: Counts, ruling: Ruling, config: Configuration) -> str:
    settings, kinds = config.tuning, counts.tried.kinds_in_words
    margin = f"the margin of {settings.model_trial_margin * 100:g} points"
    tried = (
        f"{trial.change.new}: {counts.tried.with_feedback} of {counts.tried.turns} trial turns drew feedback"
    )
    tried += f" ({kinds})" if kinds else ""
    tried += f", and it failed on {counts.failures} more" if counts.failures else ""
    by_first_turns = settings.trial_evidence == "Margin" or (
        trial.stage == Stage.FIRST_TURNS and ruling is Ruling.DROP
    )
    if by_first_turns:
        side = "outside" if ruling is Ruling.DROP else "within"
        return f"{tried}; {trial.incumbent}: {counts.usual}. That is {side} {margin}."
    if ruling is Ruling.PROMOTE:
        conclusion = f"which is within {margin}"
    elif ruling is not Ruling.DROP:
        conclusion = f"so the trial goes on until it is shown to be within {margin} or outside it"
    elif (trial.low or 0) > settings.model_trial_margin:
        conclusion = f"which is outside {margin}"
    else:
        conclusion = f"and after so many turns it is still not shown to be within {margin}"
    control = counts.alongside if counts.alongside.turns else counts.usual
    interval = f"between {(trial.low or 0) * 100:+.1f} and {(trial.high or 0) * 100:+.1f} points"
    return f"{tried}; {trial.incumbent}: {control}. The true difference lies {interval}, {conclusion}."


def watch() -> None:
    """Between runs: keeps the figures fresh, and drops a model as soon as it is shown to be worse."""
    config, running = versions.current().config, unfinished().exclude(stage=Stage.PASSED)
    for trial in list(running) if may_run(config) else ():
        if still_stands(trial, config):
            # Counting holds no lock, so it is thrown away if the trial or the configuration has moved on.
            counts = _counted(trial, config, timezone.now())
            with transaction.atomic():
                is_current = versions.lock().config == config and may_run(config)
                fresh = running.filter(pk=trial.pk, stage=trial.stage).first()
                if is_current and fresh and fresh.periods == trial.periods:
                    _watch(fresh, counts, config)
    steer()


def _watch(trial: Trial, counts: Counts, config: Configuration) -> None:
    _note(trial, counts, config)
    if trial.stage != Stage.PROVING:
        return
    is_worse = (trial.low or 0) > config.tuning.model_trial_margin
    trial.change.why = _evidence(trial, counts, Ruling.DROP if is_worse else Ruling.WAIT, config)
    trial.change.save()
    if is_worse:
        _drop(trial.change)


@transaction.atomic
def steer() -> None:
    """Gives the gateway each trial's share as it should be now."""
    config, shares = versions.lock().config, []
    running = may_run(config)
    for trial in unfinished():
        change, share = trial.change, 0.0
        if ending := _why_it_ends(trial, config):
            change.why += f" The trial ended because {ending}."
            change.end(State.STOPPED, TUNER.name, holds=False)
            audit.record(TUNER, "tuning.stop_trial", f"change {change.pk}")
        elif running and trial.stage != Stage.PASSED:
            turns = trial_turns.turns_had(trial)
            share = trial_rules.share_for(turns, trial.stage == Stage.PROVING, config.tuning)
        _set_share(trial, share)
        if share:
            quota = None if trial.stage == Stage.PROVING else config.tuning.model_trial_turns
            shares.append(steering.Trial(change.route, change.new, share, change.pk, quota))
    steering.publish_trials(shares)


def _why_it_ends(trial: Trial, config: Configuration) -> str | None:
    if not still_stands(trial, config):
        return "the route or one of the two models was changed"
    if any((one.model, one.route) == (trial.incumbent, trial.change.route) for one in reliability.excluded()):
        return f"{trial.incumbent} was left out as unreliable, so matching it would prove nothing"
    return None


def _set_share(trial: Trial, share: float) -> None:
    if share == trial.share:
        return
    now = first_id_at(timezone.now())
    if trial.share:
        trial.periods[-1][1] = now
    if share:
        trial.periods.append([now, None, share])
    trial.save()
