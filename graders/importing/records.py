"""The rows of a JSON array, a JSON Lines file or a CSV file, streamed, each with its line."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

from core import tables
from core.errors import Invalid
from core.json_size import TOO_MANY_VALUES, has_too_many_values
from core.uploads import TOO_DEEP

MOST_ROW_CHARACTERS = 32 * 2**20
TOO_LONG = f"A row may be at most {MOST_ROW_CHARACTERS // 2**20} MiB."
_CHUNK = 2**20
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class Record:
    """A CSV row's `value` maps each `tables.column_key` to text."""

    line: int
    value: Any = None
    problem: str = ""
    is_csv: bool = False


def read(file: IO[bytes], csv_columns: Sequence[tables.Column] | None) -> Iterator[Record]:
    """`file` can seek. CSV is read only if it has `csv_columns`. Raises `Invalid` where reading must stop."""
    opening = file.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip()
    file.seek(0)
    if csv_columns and not opening.startswith((b"[", b"{")):
        for row in tables.read(file, csv_columns):
            yield Record(row.line, row.cells, row.problem, is_csv=True)
        return
    if not opening:
        raise Invalid({"": "The file is empty."})
    if not re.search(rb"(?m)^\s*[\[{]", opening):
        why = 'The file is not UTF-8 text with JSON or JSON Lines. For CSV, give the options "prompt" and "answer".'
        raise Invalid({"": why})
    text = io.TextIOWrapper(file, "utf-8-sig")
    try:
        if opening.startswith(b"["):
            yield from _array(_Scanner(text))
        elif re.match(rb"\{[ \t]*[\r\n]", opening):
            yield from _indented_objects(_Scanner(text))
        else:
            yield from _lines(text)
    except UnicodeDecodeError:
        raise Invalid(
            {"": "The file is not UTF-8 text. Save it as UTF-8, and unpack it if it is packed."}
        ) from None
    finally:
        if not text.closed:
            text.detach()


def _lines(text: IO[str]) -> Iterator[Record]:
    for number, line in enumerate(iter(lambda: text.readline(MOST_ROW_CHARACTERS), ""), 1):
        if len(line) == MOST_ROW_CHARACTERS and not line.endswith("\n"):
            while (rest := text.readline(_CHUNK)) and not rest.endswith("\n"):
                pass
            yield Record(number, problem=TOO_LONG)
        elif has_too_many_values(line):
            yield Record(number, problem=TOO_MANY_VALUES)
        # Files that were joined end to end keep each one's byte-order mark.
        elif line := line.removeprefix("\ufeff").rstrip():
            try:
                yield Record(number, json.loads(line))
            except (ValueError, RecursionError) as error:
                yield Record(number, problem=_cause(error))


def _array(scanner: "_Scanner") -> Iterator[Record]:
    scanner.skip("[")
    position = 0
    while scanner.peek() != "]":
        position += 1
        # Where many rows share a line, as when a program wrote the array, the position says more.
        yield Record(max(scanner.line, position), scanner.value())
        if not scanner.skip(",") and scanner.peek() != "]":
            raise scanner.error('This is not valid JSON: a "," or "]" is missing.')
    scanner.skip("]")
    if scanner.peek():
        raise scanner.error("There is more text after the array's end.")


def _indented_objects(scanner: "_Scanner") -> Iterator[Record]:
    while scanner.peek():
        yield Record(scanner.line, scanner.value())


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"This is not valid JSON: {error.msg.removesuffix(' at')} (column {error.colno})."
    return TOO_DEEP if isinstance(error, RecursionError) else "It holds a number that is too long."


class _Scanner:
    """Feeds the standard decoder one value at a time. Streaming JSON libraries report no line numbers."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._buffer = ""
        self._at = 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            self._advance(_SPACE.match(self._buffer, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def skip(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                # Only a fault near the buffer's end, or an open string, can be cured by reading on.
                if error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 20:
                    if len(self._buffer) - self._at >= MOST_ROW_CHARACTERS:
                        raise self.error(TOO_LONG) from None
                    if has_too_many_values(self._buffer[self._at :]):
                        raise self.error(TOO_MANY_VALUES) from None
                    if self._read_more():
                        continue
                self._advance(error.pos)
                raise self.error(f"This is not valid JSON: {error.msg.removesuffix(' at')}.") from None
            except (ValueError, RecursionError) as error:
                raise self.error(_cause(error)) from None
            self._advance(end)
            return value

    def error(self, cause: str) -> Invalid:
        return Invalid({f"line {self.line}": cause})

    def _advance(self, to: int) -> None:
        self.line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """Doubles what is unread, so that a long value is decoded only a few times."""
        more = self._text.read(max(_CHUNK, len(self._buffer) - self._at))
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)
