"""How often a trial promotes a worse model, and how many turns an equal one needs.

    python -m benchmarks.trials [--runs 2000]

Turns are drawn at random and put to the product's own rules with the default settings. A trial is judged
after every 10 of its turns, which is far more often than tuning runs and so gives luck more chances.
"""

import argparse
import statistics

import numpy as np

from evaluation.sequential import Arm, Verdict, verdict
from routing.configuration.learning import TuningSettings
from tuning.trial_rules import Figures, Period, Ruling, proving_share, ruling

TURNS_A_LOOK = 10
EARLIER_TURNS = 40
RATES = (0.0, 0.01, 0.05, 0.15, 0.3)


def trial(
    usual: float, cheaper: float, settings: TuningSettings, draw: np.random.Generator
) -> tuple[bool, int]:
    """Whether the cheaper model is promoted, and after how many of its turns that is settled."""

    def more(period: Period, turns: int) -> Period:
        others = int(draw.negative_binomial(turns, period.share))
        tried, control = period.candidate, period.control
        return Period(
            period.share,
            Arm(tried.failed + draw.binomial(turns, cheaper), tried.total + turns),
            Arm(control.failed + draw.binomial(others, usual), control.total + others),
        )

    first = more(Period(settings.model_trial_rate, Arm(), Arm()), settings.model_trial_turns)
    earlier = draw.binomial(EARLIER_TURNS, usual)
    recent = Arm(first.control.failed + earlier, first.control.total + EARLIER_TURNS)
    tried, wider = first.candidate, Period(proving_share(settings), Arm(), Arm())
    found = ruling(Figures(tried, recent, [first]), False, settings)
    while found in (Ruling.WIDEN, Ruling.WAIT):
        wider = more(wider, TURNS_A_LOOK)
        tried = Arm(
            first.candidate.failed + wider.candidate.failed, first.candidate.total + wider.candidate.total
        )
        found = ruling(Figures(tried, recent, [first, wider]), True, settings)
    return found is Ruling.PROMOTE, int(tried.total)


def errs(rate: float, share: float, margin: float, draw: np.random.Generator) -> tuple[bool, bool]:
    """Whether the test alone ever calls a candidate that is exactly on the margin within it, or outside it."""
    steps = np.diff(np.unique(np.geomspace(2, 20_000, 120).astype(int)), prepend=0)
    tried = draw.binomial(steps, share)
    columns = [draw.binomial(tried, rate + margin), tried, draw.binomial(steps - tried, rate), steps - tried]
    found = {verdict(Arm(*row[:2]), Arm(*row[2:]), margin) for row in np.cumsum(columns, axis=1).T.tolist()}
    return Verdict.WITHIN_MARGIN in found, Verdict.WORSE in found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs, draw = parser.parse_args().runs, np.random.default_rng(0)
    proven, by_margin = TuningSettings(), TuningSettings(trial_evidence="Margin")
    margin = proven.model_trial_margin

    def promoted(usual: float, worse_by: float, settings: TuningSettings) -> list[int]:
        ends = (trial(usual, usual + worse_by, settings, draw) for _ in range(runs))
        return [turns for is_promoted, turns in ends if is_promoted]

    print(
        "| Usual rate | Promoted: 5 points worse | 10 points worse | equal | Turns: median | 90th percentile |"
    )
    print("|---|---|---|---|---|---|")
    for usual in RATES:
        found = [[promoted(usual, by, one) for one in (proven, by_margin)] for by in (margin, 2 * margin, 0)]
        cells = [f"{len(ours) / runs:.1%} ({len(simple) / runs:.0%})" for ours, simple in found]
        deciles = statistics.quantiles(found[2][0], n=10)
        print(f"| {usual:.0%} | {' | '.join(cells)} | {deciles[4]:.0f} | {deciles[8]:.0f} |", flush=True)
    print("In brackets: TrialEvidence Margin. Turns are those of an equal model that is promoted.\n")

    print("| Control's rate | Candidate's share | Ever wrongly within the margin | Ever wrongly worse |")
    print("|---|---|---|---|")
    for rate in RATES:
        for share in (0.1, 0.5):
            within, worse = np.mean([errs(rate, share, margin, draw) for _ in range(runs)], axis=0)
            print(f"| {rate:.0%} | {share:.0%} | {within:.1%} | {worse:.1%} |", flush=True)


if __name__ == "__main__":
    main()
