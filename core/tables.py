"""CSV as spreadsheets save it, and as they can open it safely.

for row in tables.read(upload, required=[("prompt", "text"), "tier"]):
    if row.problem: ...                    # report it with row.line
    prompt, tier = row.get("prompt", "text"), row.get("tier")
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

from core.errors import Invalid

SEPARATORS = ",;\t"
MOST_TITLE_LINES = 50
MOST_CELL_CHARACTERS = 32 * 2**20

_YES = {"yes", "y", "true", "t", "1", "1.0", "1,0"}
_NO = {"no", "n", "false", "f", "0", "0.0", "0,0"}
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[\r\n,;]*', re.IGNORECASE)

csv.field_size_limit(MOST_CELL_CHARACTERS)

# A column's name, or all the names it may go by.
Column = str | tuple[str, ...]


@dataclass(frozen=True)
class Row:
    """`cells` maps each `column_key` to its trimmed text. `problem` says why the row cannot be trusted."""

    line: int
    cells: dict[str, str]
    problem: str = ""

    def get(self, *names: str) -> str:
        """The cell under the first of these columns that the file has, or "" if it has none."""
        return next((self.cells[key] for key in map(column_key, names) if key in self.cells), "")


def column_key(name: str) -> str:
    """The same for "Expected Tier", "expected_tier" and "expectedTier"."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


def yes_no(value: object) -> bool | None:
    """None for an empty value. Raises ValueError for one that is neither yes nor no."""
    text = "" if value is None else str(value).strip().casefold()
    if not text:
        return None
    if text not in _YES and text not in _NO:
        raise ValueError(f'"{str(value)[:40]}" is neither yes nor no (write yes/no, true/false or 1/0)')
    return text in _YES


def read(source: bytes | IO[bytes], required: Sequence[Column]) -> Iterator[Row]:
    """Streams the rows below the header, which is the first line that names every required column.

    Raises `Invalid`, possibly after some rows, if the file as a whole cannot be read.
    """
    text = io.TextIOWrapper(
        io.BytesIO(source) if isinstance(source, bytes) else source, "utf-8-sig", newline=""
    )
    try:
        head = list(islice(text, MOST_TITLE_LINES + 1))
        index, separator = _find_header(head, required)
        yield from _rows(chain(head[index:], text), separator, index)
    except UnicodeDecodeError:
        raise Invalid({"": 'The file is not UTF-8 text. Save it as "CSV UTF-8".'}) from None
    finally:
        # The file stays the caller's to close.
        if not text.closed:
            text.detach()


def _find_header(lines: list[str], required: Sequence[Column]) -> tuple[int, str]:
    wanted = [(column,) if isinstance(column, str) else column for column in required]
    declared = _SEPARATOR_LINE.fullmatch(lines[0]) if lines else None
    fewest_missing = wanted
    found: list[tuple[int, str, int]] = []
    for index, line in enumerate(lines):
        for separator in declared[1] if declared else SEPARATORS:
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
            keys = set(map(column_key, cells)) - {""}
            missing = [names for names in wanted if keys.isdisjoint(map(column_key, names))]
            fewest_missing = min(fewest_missing, missing, key=len)
            if keys and not missing:
                found.append((index, separator, len(keys)))
    if found:
        # A title can be the very word that names a column, so a lone cell yields to a wider header.
        return next((header for header in found if header[2] > 1), found[0])[:2]
    if not any(line.strip() for line in lines):
        raise Invalid({"": "The file is empty."})
    columns = " and ".join(" or ".join(f'"{name}"' for name in names) for names in fewest_missing)
    raise Invalid({"": f"The file needs a header row with a column named {columns}."})


def _rows(lines: Iterable[str], separator: str, skipped: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        header = [column_key(name) for name in next(reader)]
        while not header[-1]:
            header.pop()
        if twice := [key for key, count in Counter(header).items() if key and count > 1]:
            raise Invalid({f"line {line}": f'two columns are named "{twice[0]}"'})
        line = skipped + reader.line_num + 1
        for record in reader:
            cells = [_unguarded(cell).strip() for cell in record]
            if any(cells) and not _repeats(header, cells):
                problem = ""
                if any(cells[len(header) :]):
                    problem = f"it has more cells than the header; put quotes round text with {separator!r}"
                cells += [""] * (len(header) - len(cells))
                yield Row(line, {key: cell for key, cell in zip(header, cells, strict=False) if key}, problem)
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        why = f'{error}; a quoted cell must end with a quote, and a quote inside it is written twice ("")'
        raise Invalid({f"line {line}": why}) from None


def _repeats(header: list[str], cells: list[str]) -> bool:
    """Files that were joined end to end keep each one's header."""
    return len(cells) >= len(header) > 1 and all(
        len(cell) < 200 and column_key(cell) == key for key, cell in zip(header, cells, strict=False)
    )


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def safe_cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read` takes off."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)


def write(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Streams a file line by line. It starts with the byte-order mark by which Excel knows UTF-8."""
    buffer = io.StringIO()
    buffer.write("\ufeff")
    # Quoting every cell keeps a semicolon from starting a new one where that is the local separator.
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL)
    for row in chain([header], rows):
        writer.writerow(map(safe_cell, row))
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()
