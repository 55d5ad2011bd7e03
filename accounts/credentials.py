"""Secrets that are shown once and stored as a hash: gateway keys, API tokens and sign-in links."""

import hashlib
import secrets


def generate(label: str = "") -> str:
    return label + secrets.token_hex(24)


def digest(secret: str) -> str:
    """A fast hash is enough, since 192 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def stored_form(secret: str) -> dict[str, str]:
    """The fields of a `Credential`. The prefix is enough to tell which secret a row stands for."""
    return {"digest": digest(secret), "prefix": secret[: secret.rindex("-") + 7]}
