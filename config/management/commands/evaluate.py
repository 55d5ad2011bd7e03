import json
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from accounts.audit import Actor
from config.commands import TurnoutCommand
from core.errors import Refused, TooLarge
from core.uploads import MOST_UPLOAD_BYTES, TOO_LARGE
from evaluation import EvaluationSet, runs

MISSES_SHOWN = 20


def share(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise ArgumentTypeError("give a share from 0 to 1, such as 0.9")
    return value


class Command(TurnoutCommand):
    help = "Route a set of labelled prompts with the configuration in force. No model is called."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", nargs="?", help="JSON Lines, JSON or CSV; - reads standard input")
        parser.add_argument("--calibrate", action="store_true", help="also find the best thresholds")
        parser.add_argument("--min-accuracy", type=share, help="exit with status 1 below this, such as 0.9")
        parser.add_argument("--json", action="store_true", help="print the whole report as JSON")

    def handle(self, *args: Any, file: str | None, min_accuracy: float | None, **options: Any) -> None:
        cases = EvaluationSet.parse(_read(file)).cases if file else None
        result = runs.perform(Actor.command_line(), runs.Run(runs.Kind.EVALUATE, cases, options["calibrate"]))
        # This output tends to end up in a CI log.
        for miss in runs.misses_in(result):
            if miss["localOnly"]:
                miss |= {"prompt": None, "id": None}
        self.stdout.write(json.dumps(result, indent=2) if options["json"] else "\n".join(_lines(result)))
        if min_accuracy is not None and result["accuracy"] < min_accuracy:
            raise Refused(f"Accuracy is {result['accuracy']:.2%}, below the required {min_accuracy:.2%}.")


def _read(file: str) -> bytes:
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
            content = source.read(MOST_UPLOAD_BYTES + 1)
    except OSError as error:
        raise Refused(f"{file} cannot be read: {error.strerror}.") from None
    if len(content) > MOST_UPLOAD_BYTES:
        raise TooLarge(TOO_LARGE)
    return content


def _rate(rate: dict[str, Any]) -> str:
    if not rate["n"]:
        return "no cases"
    return f"{rate['value']:.1%} of {rate['n']:,} (95% interval {rate['low']:.1%} to {rate['high']:.1%})"


def _lines(result: dict[str, Any]) -> Iterator[str]:
    yield f"Accuracy        {_rate(result['overall'])}"
    yield f"Not utterances  {_rate(result['unseen'])}"
    if result["ownLabels"]["n"] < result["total"]:
        yield f"Not samples     {_rate(result['ownLabels'])}"
    yield f"Route accuracy  {_rate(result['routes'])}"
    yield f"Too low         {result['tooLow']:,}"
    yield f"Too high        {result['tooHigh']:,}"
    if result["notLocal"]:
        yield f"Not kept local  {result['notLocal']:,}"
    if result["localOnlyLeftOut"]:
        yield f"Left out        {result['localOnlyLeftOut']:,} local-only, since the embedding model is remote"
    if result["unknownRoutes"]:
        yield f"Unknown routes  {', '.join(map(repr, result['unknownRoutes']))}"

    yield "\nExpected  " + "".join(f"{f'got {tier}':>8}" for tier in range(1, len(result["confusion"]) + 1))
    for tier, row in enumerate(result["confusion"], 1):
        yield f"tier {tier}    " + "".join(f"{count:>8,}" for count in row)

    if wrong := result["total"] - result["correct"]:
        yield f"\nMisrouted ({min(wrong, MISSES_SHOWN)} of {wrong:,})"
    for miss in result["misrouted"][:MISSES_SHOWN]:
        prompt = "(local-only)" if miss["prompt"] is None else repr(miss["prompt"][:70])
        given = "not kept local" if miss["problem"] == "notLocal" else f"got {miss['tier']}"
        yield f"  needs {miss['expectedTier']}, {given} ({miss['route'] or 'no route'}, {miss['reason']}): {prompt}"
    if result["calibration"]:
        yield from _calibration(result["calibration"])


def _calibration(calibration: dict[str, Any]) -> Iterator[str]:
    def outcome(point: dict[str, Any]) -> str:
        return f"{point['accuracy']:.1%}, {point['tooLow']:,} too low, {point['tooHigh']:,} too high"

    current, recommended = calibration["current"], calibration["recommended"]
    yield f"\nCurrent threshold      {current['threshold']:g}: {outcome(current)}"
    yield f"Recommended threshold  {recommended['threshold']:g}: {outcome(recommended)}"
    yield f"Cross-validated        {_rate(calibration['crossValidated'])}"
    for route in calibration["routes"]:
        gains = f"{route['gain']:+} correct, {route['crossValidatedGain']:+} cross-validated"
        yield f"  {route['route']}: {route['threshold']:g} ({gains})"
