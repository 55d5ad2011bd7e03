"""Encryption at rest, and the `${secret:name}` and `${env:NAME}` references that stand for credentials."""

import base64
import hashlib
import os
import re
from functools import cache

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from core.errors import Refused
from core.models import Secret

REFERENCE = re.compile(r"\$\{(env|secret):([\w.-]{1,100})\}", re.ASCII)


@cache
def cipher(secret_key: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(b"secrets:" + secret_key.encode()).digest()))


def encrypt(text: str) -> str:
    return encrypt_bytes(text.encode())


def decrypt(ciphertext: str) -> str:
    return decrypt_bytes(ciphertext).decode()


def encrypt_bytes(data: bytes) -> str:
    return cipher(settings.SECRET_KEY).encrypt(data).decode()


def decrypt_bytes(ciphertext: str) -> bytes:
    try:
        return cipher(settings.SECRET_KEY).decrypt(ciphertext)
    except InvalidToken:
        raise Refused("it was encrypted under another secret key; enter it again") from None


def store(name: str, value: str, address: str = "") -> None:
    Secret.objects.update_or_create(name=name, defaults={"ciphertext": encrypt(value), "address": address})


def check_readable(variable: str) -> None:
    if not variable.endswith("_API_KEY") and variable not in settings.READABLE_ENV:
        raise Refused(f"{variable} does not end in _API_KEY, and TURNOUT_READABLE_ENV does not list it")


def resolve(value: str, address: str) -> str:
    """The credential that `value` stands for in a call to `address`. Other text stands for itself."""
    if not (reference := REFERENCE.fullmatch(value)):
        return value
    source, name = reference.groups()
    if source == "env":
        check_readable(name)
        if name not in os.environ:
            raise Refused(f"the environment variable {name} is not set")
        return os.environ[name].strip()
    secret = Secret.objects.filter(name=name).first()
    if secret is None:
        raise Refused(f"there is no secret named {name}")
    if secret.address not in ("", address):
        raise Refused("the stored key belongs to another address; enter the key again")
    return decrypt(secret.ciphertext)
