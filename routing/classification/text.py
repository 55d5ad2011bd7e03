"""Which words of a message are classified. All of it takes linear time or less."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from routing.classification.pasted import split_request

# Characters read at each end of a long prompt.
END_LENGTH = 4000

# About one token of a word-piece vocabulary. Counting these instead of a model's own tokens gives
# every provider, and the stored vectors, the same text.
_PIECE = re.compile(r"[A-Za-z]{1,9}|\d{1,3}|[^\W\d_\u2e80-\U0010ffff]{1,2}|\S")
_FENCE = re.compile(r"```|^[ \t]{0,8}~~~", re.MULTILINE)
_CODE_LINE = re.compile(
    r"""
      (?:\t|[ ]{2})\s*+(?![-*•]\s|\d+[.)]\s)\S                        # indented, and not a list item
    | \s*+(?:
          (?:def|class|fn|func|function|interface|struct|enum)\s+\w++\s*+[(:{<]
        | (?:const|let|var|val)\s+\S++\s*+[=:]
        | (?:import|package)\s+[\w.]++(?:\s+as\s+\w+)?\s*+$ | from\s+[\w.]++\s+import\s
        | (?:SELECT|FROM|WHERE|JOIN|INSERT|UPDATE|CREATE|GROUP|ORDER)\s
        | [\w.\[\]]++\s*+[-+:]?=\s*+\S | [\w.]++\(
        | \#include | \#!/ | // | /\* | >>> | \$\s | @\w++[.(] | </?[a-zA-Z][\w-]*+[\s>/] | [{}\])]
        | Traceback\s\( | [\w.]+(?:Error|Exception|Warning):
        | \[?\d{4}[-/]\d\d[-/]\d\d[ T]\d\d: | \[?\d\d:\d\d:\d\d
        | \[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b
      )
    """,
    re.VERBOSE,
)
_SHORTEST_CODE_RUN = 3
_FEWEST_PROSE_LETTERS = 6
_PASTED_WORDS = 3
_SENTENCE_BREAK = re.compile(r"(?<=[.!?;:])\s+|(?<=[。！？])|\n")
_SHORTEST_PASSAGE, _LONGEST_PASSAGE = 6, 32


def typed_text(block: str, injected_tags: Sequence[str]) -> str:
    """What a person typed: the block without `<tag>…</tag>` for the tags that clients inject.

    A tag that is never closed is the person's own text, and stays.
    """
    if "<" not in block or not injected_tags:
        return block.strip()
    kept: list[str] = []
    unclosed: set[str] = set()
    start = 0
    for opening in _opening_tags(tuple(injected_tags)).finditer(block):
        if opening.start() < start or opening[1] in unclosed:
            continue
        closing = f"</{opening[1]}>"
        end = block.find(closing, opening.end())
        if end < 0:
            unclosed.add(opening[1])
            continue
        kept.append(block[start : opening.start()])
        start = end + len(closing)
    return "".join([*kept, block[start:]]).strip()


@lru_cache(maxsize=16)
def _opening_tags(tags: tuple[str, ...]) -> re.Pattern[str]:
    names = "|".join(re.escape(tag.strip("<>")) for tag in tags)
    return re.compile(rf"<({names})(?:\s[^<>]{{0,500}})?>")


def both_ends(prompt: str) -> str:
    """A long prompt without its middle, and with its code fences still paired."""
    if len(prompt) <= 2 * END_LENGTH:
        return prompt
    lost_fence = prompt.count("```", END_LENGTH, -END_LENGTH) % 2
    return prompt[:END_LENGTH] + ("\n```\n" if lost_fence else "\n") + prompt[-END_LENGTH:]


def separate_code(text: str) -> tuple[str, int]:
    """The text without fenced blocks and runs of code or log lines, and how many lines those had."""
    if "\n" not in text and "```" not in text:
        return text, 0
    parts = _FENCE.split(text)
    code_lines = sum(part.strip().count("\n") + 1 for part in parts[1::2])
    prose: list[str] = []
    run: list[str] = []
    for line in [*filter(str.strip, "\n".join(parts[::2]).splitlines()), ""]:
        if _CODE_LINE.match(line) or line.rstrip().endswith((";", "{", "}")):
            run.append(line)
            continue
        if len(run) >= _SHORTEST_CODE_RUN:
            code_lines += len(run)
        else:
            prose += run
        run = []
        prose.append(line)
    return "\n".join(prose).strip(), code_lines


def prose_only(text: str) -> str:
    """What is being asked: "(code)" for pasted code, and "(text)" for most of a text to be reworded.

    If next to nothing would be left, the code stays.
    """
    prose, code_lines = separate_code(text)
    if code_lines:
        return f"{prose} (code)" if sum(map(str.isalpha, prose[:200])) >= _FEWEST_PROSE_LETTERS else text
    if parts := split_request(text):
        request, pasted = parts
        return " ".join([request, *pasted.split(maxsplit=_PASTED_WORDS)[:_PASTED_WORDS], "(text)"])
    return text


def excerpt(text: str, tokens: int) -> str:
    """About `tokens` tokens on one line, from both ends: the request comes first or last.

    Up to two and a half times that stays whole: in so short a text, the middle is the request itself.
    """
    text = " ".join(text.split())
    if len(text) <= tokens:
        return text
    reach = 13 * tokens
    pieces = list(_PIECE.finditer(text if len(text) <= 2 * reach else f"{text[:reach]} {text[-reach:]}"))
    if len(pieces) <= 2.5 * tokens:
        return text
    source, tail = pieces[0].string, max(1, tokens * 2 // 5)
    return f"{source[: pieces[tokens - tail - 1].end()]} {source[pieces[-tail].start() :]}"


def embedded_text(prompt: str, tokens: int, prose: bool) -> str:
    """The text whose vector stands for a prompt or an utterance."""
    text = both_ends(prompt.strip())
    return excerpt(prose_only(text) if prose else text, tokens)


def passages(prompt: str, limit: int) -> list[str] | None:
    """All of a prompt, code too, as distinct sentence-sized pieces; None if there are more than `limit`.

    One sensitive sentence barely moves the vector of a whole page, so each is looked at alone.
    """
    if len(prompt) > limit * 10 * _LONGEST_PASSAGE:
        return None
    found: dict[str, None] = {}
    for passage in _passages(prompt):
        found[passage] = None
        if len(found) > limit:
            return None
    return list(found)


def _passages(prompt: str) -> Iterator[str]:
    fragment = ""
    for sentence in _SENTENCE_BREAK.split(prompt):
        text = " ".join([*fragment.split(), *sentence.split()])
        pieces = list(_PIECE.finditer(text))
        if len(pieces) < _SHORTEST_PASSAGE:
            fragment = text
            continue
        fragment = ""
        # Windows overlap by half, so a phrase cut by one is whole in the next.
        step = _LONGEST_PASSAGE // 2
        for first in range(0, max(1, len(pieces) - step), step):
            window = pieces[first : first + _LONGEST_PASSAGE]
            yield text[window[0].start() : window[-1].end()]
    if fragment:
        yield fragment
