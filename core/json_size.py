"""Parsed, JSON of tiny values takes thirty times its size, so a limit on bytes does not bound memory."""

MOST_VALUES = 2_000_000
TOO_MANY_VALUES = f"JSON may hold at most {MOST_VALUES:,} values."
_BLOCK = 2**20


def has_too_many_values(text: bytes | str) -> bool:
    """Counts the commas and opening brackets outside strings, without parsing."""
    if len(text) <= MOST_VALUES:
        return False
    count, in_string, escape = 0, 0, b""
    for start in range(0, len(text), _BLOCK):
        piece = text[start : start + _BLOCK]
        block = escape + (piece.encode(errors="replace") if isinstance(piece, str) else piece)
        block = block.replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if block.endswith(b"\\") else b""
        parts = block.split(b'"')
        count += sum(map(b"".join(parts[in_string::2]).count, (b",", b"[", b"{")))
        in_string = (in_string + len(parts) - 1) % 2
        if count > MOST_VALUES:
            return True
    return False
