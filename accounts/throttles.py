from allauth.core import ratelimit
from django.http import HttpRequest

from core.errors import Refused


class Throttled(Refused):
    status = 429


def count_attempt(request: HttpRequest, action: str, key: str | None = None) -> None:
    """`action` names one of django-allauth's rate limits."""
    if not ratelimit.consume(request, action=action, key=key):
        raise Throttled("Too many attempts. Wait a minute, then try again.")
