import sys

_search_path = list(sys.path)

from config.celery import app as celery_app  # noqa: E402

# Celery has put the current folder first, where someone's own `api` or `config` would shadow ours.
sys.path[:] = _search_path

__all__ = ["celery_app"]
