"""Django settings. Operators change them through TURNOUT_* environment variables (docs/operating.md)."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url

from accounts.settings import *  # noqa: F403
from accounts.settings import PUBLIC_URL
from api.settings import *  # noqa: F403
from core.keyfile import read_or_create
from frontend.settings import *  # noqa: F403


def _listed(name: str) -> list[str]:
    return [item.strip() for item in os.environ.get(name, "").split(",") if item.strip()]


# Read when numpy is imported. Its idle threads would otherwise spin after every classification.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

DATA_DIR = Path(os.environ.get("TURNOUT_DATA_DIR") or "~/.turnout").expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
BROKER_DIR = DATA_DIR / "broker"
BROKER_DIR.mkdir(exist_ok=True)

SECRET_KEY = os.environ.get("TURNOUT_SECRET_KEY") or read_or_create(DATA_DIR / "secret-key")
# Variables that `${env:NAME}` may read, besides those that end in _API_KEY.
READABLE_ENV = _listed("TURNOUT_READABLE_ENV")

DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *_listed("TURNOUT_ALLOWED_HOSTS")]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [urlsplit(PUBLIC_URL)._replace(path="").geturl()]
ROOT_URLCONF = "config.urls"
ASGI_APPLICATION = "config.asgi.application"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "config",
    "frontend",
    "api",
    "tuning",
    "graders",
    "evaluation",
    "feedback",
    "routing",
    "accounts",
    "core",
    "allauth",
    "allauth.account",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES: dict[str, Any] = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA_DIR / "turnout.sqlite3",
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
            # A deferred transaction that reads and then writes fails at once when another process writes.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
        },
    }
}

STORE: dict[str, Any] = {"BACKEND": "core.store.MemoryStore", "ARGUMENTS": []}
CHANNEL_LAYERS: dict[str, Any] = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}

# How long a job may go without a sign of life from its worker before another one takes it.
JOB_CLAIM_SECONDS = float(os.environ.get("TURNOUT_JOB_CLAIM_SECONDS", 30))
CELERY_BROKER_URL = "filesystem://localhost"
CELERY_BROKER_TRANSPORT: str | None = "config.broker:Transport"
CELERY_BROKER_TRANSPORT_OPTIONS = {
    "data_folder_in": str(BROKER_DIR),
    "data_folder_out": str(BROKER_DIR),
    "control_folder": str(DATA_DIR / "broker-control"),
    "polling_interval": 0.2,
}
CELERY_BEAT_SCHEDULE_FILENAME = str(DATA_DIR / "beat-schedule")
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1

if DATABASE_URL := os.environ.get("TURNOUT_DATABASE_URL", ""):
    DATABASES = {"default": dj_database_url.parse(DATABASE_URL, conn_health_checks=True)}
    _pool = {"min_size": 1, "max_size": 20, "timeout": 10, "reconnect_timeout": 5}
    DATABASES["default"]["OPTIONS"] = {
        "connect_timeout": 5,
        **DATABASES["default"].get("OPTIONS", {}),
        "pool": _pool,
    }

if REDIS_URL := os.environ.get("TURNOUT_REDIS_URL", ""):
    STORE = {"BACKEND": "core.redis_store.RedisStore", "ARGUMENTS": [REDIS_URL]}
    # The layer blocks for 5 s at a time, which is also the client's default time-out.
    _layer = {
        "hosts": [{"address": REDIS_URL, "socket_timeout": 15, "max_connections": 1000}],
        "prefix": "turnout",
    }
    CHANNEL_LAYERS = {"default": {"BACKEND": "channels_redis.core.RedisChannelLayer", "CONFIG": _layer}}
    CACHES = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL}}
    CELERY_BROKER_URL, CELERY_BROKER_TRANSPORT = REDIS_URL, None
    CELERY_BROKER_TRANSPORT_OPTIONS = {"global_keyprefix": "turnout:"}
    CELERY_BROKER_CONNECTION_MAX_RETRIES = None

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": os.environ.get("TURNOUT_LOG_LEVEL", "WARNING")},
}
