"""What the process inherits: variables and limits. A refusal names the variable, and never quotes an address."""

import ipaddress
import os
import re
import resource
from contextlib import suppress
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured


def read_url(name: str, *schemes: str) -> str:
    if not (url := os.environ.get(name, "").strip()):
        return ""
    if not url.startswith(tuple(f"{scheme}://" for scheme in schemes)):
        raise ImproperlyConfigured(f"{name} must start with {' or '.join(f'{one}://' for one in schemes)}")
    try:
        _ = urlsplit(url).port
    except ValueError:
        raise ImproperlyConfigured(
            f"{name} is not a valid address. In a password, write / as %2F, # as %23 and ? as %3F."
        ) from None
    return url


def read_host_url(name: str, *schemes: str) -> str:
    if (url := read_url(name, *schemes)) and not urlsplit(url).hostname:
        raise ImproperlyConfigured(f"{name} must name a host.")
    return url


def read_list(name: str) -> list[str]:
    return [item.strip() for item in os.environ.get(name, "").split(",") if item.strip()]


def read_hosts(name: str) -> list[str]:
    """Django would take any text, and then refuse every request."""
    hosts = read_list(name)
    if not all(re.fullmatch(r"\*|[\w.-]+|\[[\w.:]+\]", host) for host in hosts):
        raise ImproperlyConfigured(f"{name} takes host names with commas between, and no scheme or port.")
    return hosts


def read_networks(name: str) -> list[str]:
    """uvicorn would take any text, and then trust nobody."""
    networks = read_list(name)
    try:
        return [item if item == "*" else str(ipaddress.ip_network(item, strict=False)) for item in networks]
    except ValueError:
        raise ImproperlyConfigured(
            f"{name} takes IP addresses or networks with commas between, such as 127.0.0.1,10.0.0.0/8."
        ) from None


def read_choice(name: str, default: str, *others: str) -> str:
    choices = {choice.lower(): choice for choice in (default, *others)}
    try:
        return choices[(os.environ.get(name) or default).strip().lower()]
    except KeyError:
        raise ImproperlyConfigured(f"{name} must be one of {', '.join(choices.values())}.") from None


def raise_open_file_limit() -> None:
    """A stream holds two sockets, and the usual soft limit is 256 or 1,024 files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS reports no hard limit, yet may refuse more than 10,240.
    for wanted in (65536, 10240):
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (max(soft, wanted if hard < 0 else min(wanted, hard)), hard)
            )
            return


def read_seconds(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or not int(text):
        raise ImproperlyConfigured(f"{name} must be a whole number of seconds, 1 or more.")
    return int(text)
