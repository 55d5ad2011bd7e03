"""Log lines, plain or JSON, that hold no prompt text and no credential."""

import json
import logging
import re
import traceback
from datetime import UTC, datetime

_CREDENTIALS = re.compile(r"(/welcome/|sk-turnout-|turnout-api-)\w+|(://)[^/\s@]{1,500}(?=@)", re.IGNORECASE)
# These speak of connections and files. Any other exception's message may quote the data that caused it.
_SAFE_TO_QUOTE = {
    "OSError",
    "OperationalError",
    "InterfaceError",
    "ConnectionError",
    "TimeoutError",
    "ImportError",
}


def _masked(text: str) -> str:
    return _CREDENTIALS.sub(r"\1\2***", text)


def _named(error: BaseException) -> str:
    is_safe = any(kind.__name__ in _SAFE_TO_QUOTE for kind in type(error).__mro__)
    return f"{type(error).__name__}: {error}".partition("\n")[0] if is_safe else type(error).__name__


def _message(record: logging.LogRecord) -> str:
    if record.name == "celery.app.trace" and isinstance(record.args, dict) and "exc" in record.args:
        return f"Task {record.args['name']} failed"
    # asyncio adds lines that quote the task and its exception.
    text = record.getMessage()
    return _masked(text.partition("\n")[0] if record.name == "asyncio" else text)


def _trace(record: logging.LogRecord) -> str:
    error, chain = record.exc_info[1] if record.exc_info else None, list[BaseException]()
    while error is not None and error not in chain:
        chain.insert(0, error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    parts = ["Traceback:\n" + "".join(traceback.format_tb(one.__traceback__)) + _named(one) for one in chain]
    return _masked("\nwhich led to\n".join(parts))


class Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{self.formatTime(record)} {record.levelname} {record.name}: {_message(record)}"
        line += "".join(f" {name}={value!r}" for name, value in getattr(record, "fields", {}).items())
        return f"{line}\n{_trace(record)}".rstrip()


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": _message(record),
            **getattr(record, "fields", {}),
        }
        if trace := _trace(record):
            entry["exception"] = trace
        return json.dumps(entry)
