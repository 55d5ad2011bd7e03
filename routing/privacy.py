"""Remembers, as hashes, which conversations, sessions and messages are local-only.

Clients resend history, and agents quote it to subagents and in requests for titles and summaries. So a marked
message is looked for inside every text of a request, ignoring letter case, spacing and punctuation.

Each mark has an origin: the id of the request that was local-only in its own right. Marks are lifted by origin.
"""

import re
import string
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any

import numpy as np

from core import journal
from core.store import Store, Table
from routing.models import LocalOnlyMark

# In letters and digits. A shorter message would be found in unrelated text.
SHORTEST_MESSAGE = 16

_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_NOISE = bytes(code for code in range(128) if not chr(code).isalnum())
_SPELLED_SPACE = re.compile(r"\\[nrt]")
_SPELLED_OUT = re.compile(r"\\u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*+")
# A Greek or Cyrillic letter takes two bytes, and says no more than a Latin one.
_TWO_BYTE_LEADS = bytes(range(0xC2, 0xE0))
_SLOT_SHIFT = 10
_BLOCK = 2**18
_MOST_ORIGINS = 8

# The newest marks, numbered, for the moment until every process has read them from the database.
_NEWS = Table("mark", 1000)
_NEWS_SECONDS = 24 * 3600
_NEWS_OVERLAP = 100

Row = tuple[int, int | None, int | None, str]


def _letters(text: str) -> bytes:
    if "\\" in text:
        # A message quoted inside JSON has its line breaks spelled out, and maybe all that is not ASCII.
        text = _SPELLED_OUT.sub(_character, _SPELLED_SPACE.sub("", text))
    return (text if text.isascii() else text.casefold()).encode().translate(_LOWER, _NOISE)


def _character(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", "ignore")


def _number(hasher: Any) -> int:
    return int.from_bytes(hasher.digest(), signed=True)


def _openings(letters: bytes) -> np.ndarray:
    """A 32-bit hash of the 16 bytes at each position."""
    words: np.ndarray = np.ndarray((len(letters) - 7,), "<u8", letters, strides=(1,))
    return (words[:-8] * np.uint64(0x9E3779B97F4A7C15) + words[8:]) * np.uint64(
        0xC2B2AE3D27D4EB4F
    ) >> np.uint64(32)


class Marks:
    """A process's copy of the marks. Additions reach the others through the store and through the database."""

    def __init__(self) -> None:
        self.lifted: frozenset[str] = frozenset()
        self._origins: dict[int, tuple[str, ...]] = {}
        self._lengths: dict[int, tuple[int, ...]] = {}
        self._slots = np.zeros(2**32 >> _SLOT_SHIFT, bool)
        # Rows can commit out of order, so each load starts from where an earlier one ended.
        self._loaded_up_to = deque([0], maxlen=8)
        # By origin: marked here, and not yet sure to be known to every process.
        self.unshared: dict[str, list[Row]] = {}
        # Neither the store nor the database tells, for now, what other processes have marked.
        self.may_be_incomplete = False
        self._news_written = self._news_read = 0

    def __bool__(self) -> bool:
        return bool(self._origins)

    def origins(self, *names: str) -> list[str]:
        """Empty unless one of the names is marked."""
        digests = (_number(blake2b(name.encode(), digest_size=8)) for name in names)
        return [origin for digest in digests for origin in self._standing(digest)]

    def _standing(self, digest: int) -> list[str]:
        return [origin for origin in self._origins.get(digest, ()) if origin not in self.lifted]

    def mark(self, name: str, origin: str) -> None:
        self._add((_number(blake2b(name.encode(), digest_size=8)), None, None, origin))

    def mark_message(self, text: str, origin: str, shortest: int = SHORTEST_MESSAGE) -> None:
        letters = _letters(text)
        if len(letters.translate(None, _TWO_BYTE_LEADS)) >= shortest:
            opening = int(_openings(letters[:SHORTEST_MESSAGE])[0])
            self._add((_number(blake2b(letters, digest_size=8)), opening, len(letters), origin))

    def quoted_in(self, texts: Iterable[str]) -> list[str]:
        """The origins of the first marked message that is found."""
        if not self._lengths:
            return []
        letters = b"".join(map(_letters, texts))
        # Text that repeats an opening endlessly would take quadratic time. Giving up errs on the side of privacy.
        effort = 100 * len(letters) + 10**6
        for start, lengths in self._possible_starts(letters):
            hasher, hashed = blake2b(digest_size=8), 0
            for length in lengths:
                if start + length > len(letters):
                    break
                hasher.update(letters[start + hashed : start + length])
                hashed = length
                if found := self._standing(_number(hasher)):
                    return found
            if (effort := effort - hashed - 200) < 0:
                return [""]
        return []

    def _possible_starts(self, letters: bytes) -> Iterator[tuple[int, tuple[int, ...]]]:
        for offset in range(0, len(letters) - SHORTEST_MESSAGE + 1, _BLOCK):
            openings = _openings(letters[offset : offset + _BLOCK + SHORTEST_MESSAGE - 1])
            positions = np.flatnonzero(self._slots[(openings >> np.uint64(_SLOT_SHIFT)).view(np.int64)])
            for position, opening in zip(positions.tolist(), openings[positions].tolist(), strict=True):
                if lengths := self._lengths.get(opening):
                    yield offset + position, lengths

    def _add(self, row: Row) -> None:
        standing = self._standing(row[0])
        if row[3] not in standing and len(standing) < _MOST_ORIGINS:
            journal.append("local-only", row)
            self.learn([row])
            self.unshared.setdefault(row[3], []).append(row)

    async def publish(self, rows: list[Row], store: Store) -> None:
        last = await store.add(_NEWS, "numbered", len(rows), _NEWS_SECONDS)
        for number, row in enumerate(rows, last - len(rows)):
            await store.set(_NEWS, str(number), row, _NEWS_SECONDS)
        await store.add(_NEWS, "written", 1, _NEWS_SECONDS)

    async def catch_up(self, store: Store) -> None:
        written = await store.get(_NEWS, "written") or 0
        if written == self._news_written:
            return
        last = await store.get(_NEWS, "numbered") or 0
        # Marks are not always written in the order of their numbers, and the numbers start again with Redis.
        first = max(0, last - 10_000, (self._news_read if self._news_read <= last else 0) - _NEWS_OVERLAP)
        self.learn(filter(None, await store.get_many(_NEWS, [str(number) for number in range(first, last)])))
        self._news_written, self._news_read = written, last

    def learn(self, rows: Iterable[Row]) -> None:
        for digest, opening, length, origin in rows:
            if origin not in (known := self._origins.get(digest, ())):
                self._origins[digest] = (*known, sys.intern(origin))
            if opening is not None and length is not None and length not in self._lengths.get(opening, ()):
                self._lengths[opening] = tuple(sorted((*self._lengths.get(opening, ()), length)))
                self._slots[opening >> _SLOT_SHIFT] = True

    def fetch(self) -> list[Row]:
        """The rows to `learn`. This reads the database, so it runs off the event loop."""
        recent = LocalOnlyMark.objects.filter(id__gt=self._loaded_up_to[0]).order_by("id")
        rows = list(recent.values_list("id", "digest", "opening", "length", "origin"))
        self._loaded_up_to.append(rows[-1][0] if rows else self._loaded_up_to[-1])
        return [row[1:] for row in rows]


@journal.writer("local-only")
def store_marks(rows: list[Any]) -> None:
    # Sorted, so that processes which store the same marks lock them in one order.
    marks = [LocalOnlyMark(None, *row) for row in sorted(rows, key=lambda row: (row[0], row[3]))]
    LocalOnlyMark.objects.bulk_create(marks, ignore_conflicts=True)
