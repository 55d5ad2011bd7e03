"""How often a rollout's gates decide wrongly, and how many conversations an equal candidate needs.

    python -m benchmarks.rollouts [--runs 1000] [--labels 20 40] [--fail-rate 0.1]

Conversations are drawn at random, graded with a TPR of 0.8 and a TNR of 0.9, and put to the product's own gates
after every batch. The gates do not know those two figures: each rollout measures them on labels of its own.
"""

import argparse
import statistics
from dataclasses import dataclass

import numpy as np

from graders.rollouts import gates
from graders.rollouts.gates import Counts, Evidence, Terms
from graders.statistics import Confusion, Share, corrected_rate

TPR, TNR, SHARE = 0.8, 0.9, 0.5
BATCH, MOST_CONVERSATIONS = 100, 20_000


@dataclass(frozen=True)
class Ending:
    state: str
    conversations: int
    # Whether each arm's corrected fail rate had the truth in its interval, at the last look.
    covered: tuple[bool, ...]


def measured(fails: int, passes: int, draw: np.random.Generator) -> Confusion:
    """A rollout starts only with graders that are shown to beat chance."""
    while True:
        caught, cleared = draw.binomial([fails, passes], [TPR, TNR]).tolist()
        if (accuracy := Confusion(caught, fails - caught, passes - cleared, cleared)).beats_chance:
            return accuracy


def rollout(rates: tuple[float, float], labels: tuple[int, int], draw: np.random.Generator) -> Ending:
    """`rates` are the true fail rates of the control and the candidate."""
    terms, state = Terms(SHARE, measured(*labels, draw)), "running"
    sizes, failed = np.zeros(2, int), np.zeros(2, int)
    while state == "running" and sizes.sum() < MOST_CONVERSATIONS:
        batch = draw.multinomial(BATCH, [1 - SHARE, SHARE])
        bad = draw.binomial(batch, rates)
        sizes += batch
        failed += draw.binomial(bad, TPR) + draw.binomial(batch - bad, 1 - TNR)
        arms = [Counts(passed=int(n - hits), failed=int(hits)) for n, hits in zip(sizes, failed, strict=True)]
        found = gates.check(terms, Evidence(*arms), with_figures=False)
        state = "failed" if found.first_failed() else "passed" if found.all_hold() else "running"
    shown = [corrected_rate(Share(arm.failed, arm.ruled), terms.accuracy) for arm in arms]
    covered = (
        bool(rate and (rate.low or 0) <= true <= (rate.high or 0))
        for rate, true in zip(shown, rates, strict=True)
    )
    return Ending(state, int(sizes.sum()), tuple(covered))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--labels", type=int, nargs=2, default=(20, 40), metavar=("FAILS", "PASSES"))
    parser.add_argument("--fail-rate", type=float, default=0.1, help="The control's true one.")
    options, draw = parser.parse_args(), np.random.default_rng(0)
    print("| Candidate | Passed | Failed | Undecided | Conversations: median | 90th percentile | Covered |")
    print("|---|---|---|---|---|---|---|")
    for name, worse_by in (("Equal", 0), ("5.1 points worse", 0.051), ("10 points worse", 0.1)):
        rates = options.fail_rate, options.fail_rate + worse_by
        ends = [rollout(rates, options.labels, draw) for _ in range(options.runs)]
        states = [one.state for one in ends]
        cells = [f"{states.count(state) / len(ends):.1%}" for state in ("passed", "failed", "running")]
        deciles = statistics.quantiles([one.conversations for one in ends], n=10)
        cells += [f"{n:,.0f}" if n < MOST_CONVERSATIONS else "–" for n in (deciles[4], deciles[8])]
        print(f"| {name} | {' | '.join(cells)} | {np.mean([one.covered for one in ends]):.1%} |", flush=True)


if __name__ == "__main__":
    main()
