"""How demanding a message looks, from its form alone. It can only raise the tier."""

import re

from routing.classification.text import both_ends, separate_code

_REASONING = re.compile(
    r"""\b(?:
      prove|proof|theorem|lemma|deriv(?:e|ation)|trade-?offs?|architect|root[ ]cause|step[ -]by[ -]step
    | analy[sz]|optimi[sz]|deadlock|race[ ]condition|concurren|distributed|scalab|invariant|algorithm
    | complexity|probabilit|rigorous|justify|edge[ ]cases|debug|diagnos|investigat|reproduc|regression
    | traceback|stack[ ]trace|expected|unexpected|incorrect|implement|refactor|migrat|constraint
    )""",
    re.VERBOSE,
)
_LIST_ITEM = re.compile(r"^[ \t]{0,8}(?:[-*•]|\d{1,2}[.)]|#{1,4})[ \t]", re.MULTILINE)


def complexity(message: str) -> float:
    """From 0 to 1. No sign reaches 0.45 alone: a long text to summarise is still an easy job."""
    text = both_ends(message)
    _, code_lines = separate_code(text)
    length = _share(len(message) - 200, of=2000)
    code = _share(code_lines, of=25)
    structure = _share(len(_LIST_ITEM.findall(text)) + max(0, text.count("?") - 1), of=6)
    reasoning = _share(len(set(_REASONING.findall(text.lower()))), of=4)
    return round(0.3 * length + 0.25 * code + 0.15 * structure + 0.3 * reasoning, 3)


def _share(count: int, of: int) -> float:
    return min(1.0, max(0, count) / of)
