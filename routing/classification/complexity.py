"""How demanding a message looks, from its form alone. It can only raise the tier."""

import re

from routing.classification.pasted import split_request
from routing.classification.text import both_ends, separate_code

_REASONING = re.compile(
    r"""\b(?:
      prove|proof|theorem|lemma|deriv(?:e|ation)|trade-?offs?|architect|root[ ]cause|step[ -]by[ -]step
    | analy[sz]|optimi[sz]|deadlock|race[ ]condition|concurren|distributed|scalab|invariant|algorithm
    | complexity|probabilit|rigorous|justify|edge[ ]cases|constraint|implement|refactor|migrat|propos
    | debug|diagnos|investigat|reproduc|regression|traceback|stack[ ]trace|workaround|behaviou?r
    | (?:un)?expect|incorrect|inconsisten|wrong|bug|crash|fail|broken|raise[sd]|problem|issue|however
    | should|instead[ ]of|does(?:n't|[ ]not)|cannot
    )""",
    re.VERBOSE,
)
_INLINE_CODE = re.compile(r"`|[a-z]_[a-z]|\w\(\)|[a-z]{2}\.[a-z]{4}|[a-z]{3}[A-Z][a-z]{2}")
_LIST_ITEM = re.compile(r"^[ \t]{0,8}(?:[-*•]|\d{1,2}[.)]|#{1,4})[ \t]", re.MULTILINE)
_BY_REASONING_WORDS = (0.0, 0.11, 0.15, 0.18, 0.21, 0.25)


def complexity(message: str) -> float:
    """From 0 to 1. Length alone stays under 0.45, and so does any one other sign."""
    text = both_ends(message)
    prose, code_lines = separate_code(text)
    if not code_lines and (split := split_request(prose)):
        text = prose = split[0]
    length = 0.34 * _share(len(prose) - 80, of=260) + 0.1 * _share(len(message) - 1000, of=4000)
    code = 0.16 + 0.05 * _share(code_lines, of=30) if code_lines or _INLINE_CODE.search(prose) else 0.0
    parts = len(_LIST_ITEM.findall(prose)) + prose.count("\n") + max(0, prose.count("?") - 1)
    structure = 0.1 * _share(parts, of=5)
    words = len(set(_REASONING.findall(text.lower())))
    return round(length + code + structure + _BY_REASONING_WORDS[min(words, 5)], 3)


def _share(count: int, of: int) -> float:
    return min(1.0, max(0, count) / of)
