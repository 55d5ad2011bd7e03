"""What labelled prompts need, as arrays, and whether decisions give it to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evaluation.cases import NO_ROUTE, Case
from routing.classification.decision import Flags, Integers, Rules

Tiers = NDArray[np.signedinteger]

# Beside positions in `Rules.routes`, and -1 for "no route".
ANY_ROUTE, UNKNOWN_ROUTE = -2, -3


@dataclass(frozen=True, slots=True, eq=False)
class Needs:
    """An entry a case. The methods take one decision a case, or a row of them for each threshold tried."""

    tier: Integers
    local_only: Flags
    route: Integers

    @classmethod
    def of(cls, cases: Sequence[Case], rules: Rules) -> Self:
        columns = {route.name.lower(): column for column, route in enumerate(rules.routes)}
        columns |= {NO_ROUTE: -1, "": ANY_ROUTE}
        return cls(
            np.array([case.tier for case in cases], dtype=np.intp),
            np.array([case.local_only for case in cases], dtype=np.bool_),
            np.array(
                [columns.get((case.route or "").lower(), UNKNOWN_ROUTE) for case in cases], dtype=np.intp
            ),
        )

    def correct(self, tier: Tiers, local_only: Flags) -> Flags:
        return (tier == self.tier) & ~self.leaked(local_only)

    def leaked(self, local_only: Flags) -> Flags:
        return self.local_only & ~local_only
