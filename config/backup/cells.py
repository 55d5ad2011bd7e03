"""How a column's values are written in a backup, in a form that belongs to neither database."""

import base64
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from cryptography.fernet import InvalidToken
from django.db import connection, models
from django.db.models.functions import Cast

from core import jsonb, secrets

_CIPHERTEXT = re.compile(r"gAAAAA[\w-]{90,}={0,2}", re.ASCII)
# Escaped backslashes are matched too, so that the text after one is not taken for an escape.
_JSON_NUL = re.compile(r"\\\\|\\u0000")


def selected(field: models.Field) -> Any:
    """JSON is read as text, which keeps its null apart from SQL's."""
    return Cast(field.attname, models.TextField()) if isinstance(field, models.JSONField) else field.attname


def written(value: Any) -> str:
    """For the values that JSON has no type for."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return f"{value.total_seconds():f}" if isinstance(value, timedelta) else str(value)


class Reader:
    """Turns a backup's values into this installation's: for its database, and under its secret key."""

    def __init__(self, secret_key: str) -> None:
        self._cipher = secrets.cipher(secret_key)
        self._takes_nul = connection.vendor == "sqlite"
        self.replaced_nuls = 0

    def of(self, field: models.Field) -> Callable[[Any], Any]:
        while field.is_relation:
            field = field.target_field  # type: ignore[attr-defined]
        if isinstance(field, models.JSONField):
            return self._json
        if isinstance(field, models.CharField | models.TextField):
            return self._text
        if isinstance(field, models.BinaryField):
            return base64.b64decode
        if isinstance(field, models.IntegerField | models.FloatField | models.BooleanField):
            return lambda value: value
        return lambda value: field.get_db_prep_save(field.to_python(value), connection)

    def rekeyed(self, text: str) -> str:
        """Ciphertexts are found by their form, so no list of the columns that hold them can fall behind."""
        return _CIPHERTEXT.sub(self._encrypted_anew, text)

    def _encrypted_anew(self, found: re.Match[str]) -> str:
        try:
            return secrets.encrypt_bytes(self._cipher.decrypt(found[0]))
        except InvalidToken:
            return found[0]

    def _text(self, text: str) -> str:
        return self.rekeyed(text if self._takes_nul else self._counted(text, text.replace("\0", "\ufffd")))

    def _json(self, text: str) -> str:
        if not self._takes_nul:
            text = self._counted(text, _JSON_NUL.sub(lambda found: found[0].replace("0000", "fffd"), text))
        return self.rekeyed(jsonb.with_floats_restored(text))

    def _counted(self, before: str, after: str) -> str:
        self.replaced_nuls += before != after
        return after
