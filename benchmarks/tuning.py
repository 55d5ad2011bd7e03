"""Thirty simulated days of CLINC150 traffic, with a real tuning run each night.

    python -m benchmarks.tuning DATA [--keep FOLDER] [--scenario WORD] [--seeds N]

DATA holds clinc150/data.jsonl, in the form that docs/benchmarks.md gives. `--keep` keeps the scratch
installation, and with it the vectors, for the next time. Each domain is a route with a made-up tier.
Utterances, traffic and labels come from the training rows; error and spend are measured on test rows.
"""
# Django has to be set up on the scratch folder before the product's models are imported.

import argparse
import json
import os
import random
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import django

DAYS = 30
TURNS_A_DAY = 100
UTTERANCES_A_ROUTE = 30
HELD_OUT = 1500
FALLBACK_TIER = 3
# What a turn costs on each tier, roughly as the providers' small to large models do.
PRICES = {1: 1, 2: 3, 3: 10, 4: 30}


@dataclass(frozen=True)
class Scenario:
    name: str
    threshold: float | None
    labels_a_day: int
    # The chance that a turn draws feedback, when its tier was too low and when it was not.
    deserved: float
    undeserved: float


SCENARIOS = [
    Scenario("threshold too high", 0.7, 5, 0.5, 0.05),
    Scenario("threshold too low", 0.0, 5, 0.5, 0.05),
    *(
        Scenario(
            f"random feedback on {rate:.0%}, threshold {threshold or 'default'}", threshold, 0, rate, rate
        )
        for threshold in (None, 0.7)
        for rate in (0.1, 0.5)
    ),
]


class World:
    def __init__(self, data: Path) -> None:
        from evaluation import Case

        rows = [json.loads(line) for line in (data / "clinc150/data.jsonl").read_text("utf-8").splitlines()]
        random.Random(0).shuffle(rows)
        domains = sorted({row["domain"] for row in rows if row["label"] != "oos"})
        self.tiers = {domain: 1 + place % 4 for place, domain in enumerate(domains)}

        def cases(*splits: str) -> list[Case]:
            return [
                Case(row["text"], FALLBACK_TIER, "none")
                if row["label"] == "oos"
                else Case(row["text"], self.tiers[row["domain"]], row["domain"])
                for row in rows
                if row["split"] in splits
            ]

        self.held_out, known = cases("test")[:HELD_OUT], cases("train")
        self.utterances = {
            name: [case.prompt for case in known if case.route == name][:UTTERANCES_A_ROUTE]
            for name in domains
        }
        used = {text for texts in self.utterances.values() for text in texts}
        used |= {case.prompt for case in self.held_out}
        in_scope = [case for case in known if case.route != "none" and case.prompt not in used]
        strays = [case for case in cases("train", "val") if case.route == "none" and case.prompt not in used]
        self.traffic = (strays + in_scope)[: DAYS * TURNS_A_DAY]

    def document(self, threshold: float | None) -> dict[str, Any]:
        return {
            "Routes": [
                {"Name": n, "Tier": t, "Utterances": self.utterances[n]} for n, t in self.tiers.items()
            ],
            "FallbackTier": FALLBACK_TIER,
            "DefaultSimilarityThreshold": threshold,
            "Connectors": [{"Name": "unused", "BaseUrl": "http://127.0.0.1:9/v1"}],
            "Models": [{"Name": f"t{t}", "Connector": "unused", "Model": "none", "Tier": t} for t in PRICES],
            # Trials would lower spend, and so hide a rise.
            "Tuning": {"ModelTrialRate": 0},
        }


def simulate(world: World, scenario: Scenario, seed: int) -> list[tuple[float, float, float]]:
    """Before the first day and after each: the share on a wrong tier, the share too low, and the spend."""
    from accounts.audit import Actor
    from evaluation import sets
    from evaluation.evaluator import RoutingEvaluator
    from feedback import recording
    from feedback.models import Kind
    from routing import activity
    from routing.configuration import versions
    from routing.vectors import classifier_for
    from tuning import runs

    actor, draw = Actor.system("benchmark"), random.Random(seed)
    traffic, days, number = draw.sample(world.traffic, len(world.traffic)), [], 0
    versions.apply(actor, world.document(scenario.threshold), source="api")
    for day in range(DAYS + 1):
        if number != (version := versions.current()).number:
            router, number = RoutingEvaluator(classifier_for(version.config)), version.number
            given = [decision.tier for decision in router.decisions(router.prepare(world.held_out))]
        gaps = [tier - case.tier for tier, case in zip(given, world.held_out, strict=True)]
        sums = sum(gap != 0 for gap in gaps), sum(gap < 0 for gap in gaps), sum(PRICES[t] for t in given)
        days.append((sums[0] / len(gaps), sums[1] / len(gaps), sums[2] / len(gaps)))
        if day == DAYS:
            break
        today = traffic[day * TURNS_A_DAY : (day + 1) * TURNS_A_DAY]
        entries, unhappy = [], []
        for case, decision in zip(today, router.decisions(router.prepare(today)), strict=True):
            entries.append(_entry(case.prompt, decision, number, draw))
            if draw.random() < (scenario.deserved if decision.tier < case.tier else scenario.undeserved):
                unhappy.append(entries[-1]["id"])
        activity.store(entries)
        for entry_id in unhappy:
            recording.record(entry_id, Kind.CORRECTED, "Simulated.")
        if scenario.labels_a_day:
            sets.add(actor, draw.sample(today, scenario.labels_a_day))
        runs.carry_out(runs.plan())
    return days


def _entry(prompt: str, decision: Any, version: int, draw: random.Random) -> dict[str, Any]:
    now = time.time()
    return {
        "id": f"{int(now * 1e6):014x}{draw.getrandbits(72):018x}",
        "created_at": now,
        "config_version": version,
        "preview": prompt,
        "route": decision.route or "",
        "tier": decision.tier,
        "reason": decision.reason.value,
        "by_router": True,
        "model": f"t{decision.tier}",
        "model_tier": decision.tier,
        "outcome": "answered",
        "status": 200,
    }


def report(data: Path, only: str, seeds: int) -> None:
    from django.core.management import call_command
    from django.db import transaction

    from evaluation.evaluator import RoutingEvaluator
    from routing.configuration.document import parse
    from routing.vectors import classifier_for
    from tuning.models import Change

    call_command("migrate", verbosity=0)
    world = World(data)
    # Stores the vectors outside the transactions that are rolled back.
    RoutingEvaluator(classifier_for(parse(world.document(None)))).prepare(world.traffic + world.held_out)
    for scenario in (one for one in SCENARIOS if only in one.name):
        for seed in range(seeds):
            with transaction.atomic():
                days = simulate(world, scenario, seed)
                kinds = list(Change.objects.values_list("kind", flat=True))
                transaction.set_rollback(True)
            (error, low, spend), (last_error, last_low, last_spend) = days[0], days[-1]
            print(
                f"{scenario.name}, seed {seed}: wrong tier {error:.1%} → {last_error:.1%}, too low {low:.1%} → "
                f"{last_low:.1%}, spend {last_spend / spend - 1:+.1%}; {kinds.count('threshold')} threshold "
                f"steps, {kinds.count('utterance')} utterances"
            )
            print("  wrong tier by day:", *(f"{day[0]:.1%}" for day in days))
            print("  spend by day:", *(f"{day[2]:.2f}" for day in days), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--scenario", default="", help="Runs the scenarios with this in their name.")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("TURNOUT_DATABASE_URL", "TURNOUT_REDIS_URL"):
            os.environ.pop(name, None)
        os.environ["TURNOUT_DATA_DIR"] = str(options.keep or scratch)
        os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
        django.setup()
        report(options.data, options.scenario, options.seeds)


if __name__ == "__main__":
    main()
