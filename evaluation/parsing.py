"""Evaluation sets as files: JSON Lines, a JSON array, {"cases": [...]}, or CSV."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import orjson

from core import tables
from core.errors import Invalid, TooLarge
from core.json_size import TOO_MANY_VALUES, has_too_many_values
from evaluation.cases import SPELLINGS, Case

MOST_CASES = 100_000
TOO_MANY = f"An evaluation set holds at most {MOST_CASES:,} cases."
MOST_PROBLEMS = 20

# A Markdown fence, which comes along when a set is copied from a chat, counts as a comment.
_COMMENT = re.compile(r"^[ \t]*(?:#|//|```).*", re.MULTILINE)
_STARTS_AS_JSON = re.compile(r"(?:\s|(?:#|//|```).*+)*+(?:\{|\[\s*+(?:[{\]\[\"#/\d]|$))")
_STARTS_AS_DOCUMENT = re.compile(r'\s*+(?:\[|\{[ \t\r]*\n|\{\s*+"cases")', re.IGNORECASE)
_OPENING_OF_CASES = re.compile(r'\A\s*+\[|"cases"\s*+:\s*+\[', re.IGNORECASE)
# A spreadsheet's row that sums up the tiers above it is no case.
_TOTAL = re.compile(r"(?:grand )?totals?:?", re.IGNORECASE)
_BETWEEN_ITEMS = re.compile(r"[\s,]*")

# A place in the file, and what stands there: a case's fields, or why they cannot be read.
Entry = tuple[str, object]


@dataclass(frozen=True, slots=True)
class EvaluationSet:
    cases: tuple[Case, ...] = ()
    repeats: int = 0
    """How many labels gave way to a later one for the same prompt."""

    @classmethod
    def of(cls, cases: Iterable[Case]) -> Self:
        """Of a repeated prompt the last label stays, and is local-only if any of them was."""
        kept: dict[str, Case] = {}
        count = 0
        for count, case in enumerate(cases, 1):
            if count > MOST_CASES:
                raise TooLarge(TOO_MANY)
            earlier = kept.get(case.prompt)
            kept[case.prompt] = replace(case, local_only=True) if earlier and earlier.local_only else case
        return cls(tuple(kept.values()), count - len(kept))

    @classmethod
    def parse(cls, content: str | bytes) -> Self:
        """Raises `Invalid` with the line and cause of each bad case, and `TooLarge`."""
        return cls.of(_cases(_entries(_decoded(content))))

    def __len__(self) -> int:
        return len(self.cases)

    def __iter__(self) -> Iterator[Case]:
        return iter(self.cases)


def json_lines(cases: Iterable[Case]) -> Iterator[bytes]:
    return (orjson.dumps(case.as_json(), option=orjson.OPT_APPEND_NEWLINE) for case in cases)


def _decoded(content: str | bytes) -> str:
    try:
        return content.decode("utf-8-sig") if isinstance(content, bytes) else content.removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(
            {f"line {line}": 'this is not UTF-8 text; save the file as UTF-8 ("CSV UTF-8")'}
        ) from None


def _cases(entries: Iterable[Entry]) -> Iterator[Case]:
    problems: dict[str, str] = {}
    for place, given in entries:
        try:
            if isinstance(given, Invalid):
                raise given
            yield Case.read(given)
        except Invalid as error:
            problems[place] = str(error)
            if len(problems) == MOST_PROBLEMS:
                raise Invalid(problems | {"": f"Reading stopped after {MOST_PROBLEMS} bad cases."}) from None
    if problems:
        raise Invalid(problems)


def _entries(text: str) -> Iterator[Entry]:
    if "\n" not in text:
        text = text.replace("\r", "\n")
    if not _STARTS_AS_JSON.match(text):
        return _rows(text)
    # A JSON string holds no line break, so this cannot touch a prompt. The lines keep their numbers.
    text = _COMMENT.sub("", text)
    if has_too_many_values(text):
        if _STARTS_AS_DOCUMENT.match(text):
            raise TooLarge(f"{TOO_MANY} {TOO_MANY_VALUES} In JSON Lines, that goes for each line.")
        return _lines(text)
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if _STARTS_AS_DOCUMENT.match(text):
            raise Invalid({f"line {error.lineno}": _not_json(error)}) from None
        return _lines(text)
    if isinstance(document, dict):
        members = {key.lower(): value for key, value in document.items()}
        if isinstance(members.get("text"), str) and not members.keys() & {"prompt", "tier"}:
            return _entries(members["text"].removeprefix("\ufeff"))
        if "cases" not in members:
            return iter([(f"line {text.count(chr(10), 0, text.index('{')) + 1}", document)])
        document = members["cases"]
    if not isinstance(document, list):
        raise Invalid({"cases": "this must be a list"})
    return zip(_item_places(text, len(document)), document, strict=True)


def _rows(text: str) -> Iterator[Entry]:
    content = text.encode(errors="surrogatepass")
    row, total = None, 0
    for row in tables.read(content, required=[SPELLINGS["prompt"], SPELLINGS["tier"]]):
        tier = row.get(*SPELLINGS["tier"])
        if _TOTAL.fullmatch(row.get(*SPELLINGS["prompt"])) and tier == str(total):
            continue
        total += int(tier) if len(tier) == 1 and tier.isdecimal() else 0
        yield f"line {row.line}", Invalid({"": row.problem}) if row.problem else row.cells
    if row is None:
        raise Invalid({"": "The file has column names and no rows. An empty set is written []."})


def _lines(text: str) -> Iterator[Entry]:
    number, start = 1, 0
    for line in re.finditer(r"\S.*", text):
        number, start = number + text.count("\n", start, line.start()), line.start()
        if has_too_many_values(line[0]):
            raise TooLarge(f"line {number}: {TOO_MANY_VALUES}")
        try:
            yield f"line {number}", orjson.loads(line[0])
        except orjson.JSONDecodeError as error:
            yield f"line {number}", Invalid({"": _not_json(error)})


def _item_places(text: str, count: int) -> Iterator[str]:
    """Where each item of the document's list of cases starts."""
    opening = _OPENING_OF_CASES.search(text)
    decoder, line, start, end = json.JSONDecoder(), 1, 0, opening.end() if opening else 0
    for number in range(1, count + 1):
        gap = _BETWEEN_ITEMS.match(text, end)
        position = gap.end() if gap else end
        line, start = line + text.count("\n", start, position), position
        yield f"line {line}, case {number}"
        try:
            end = decoder.raw_decode(text, position)[1]
        except (ValueError, RecursionError):
            yield from (f"case {later}" for later in range(number + 1, count + 1))
            return


def _not_json(error: orjson.JSONDecodeError) -> str:
    return f"this is not valid JSON at column {error.colno}: {error.msg}"
