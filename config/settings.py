"""Django settings. Operators change them through TURNOUT_* environment variables (docs/operating.md)."""

import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from accounts.settings import *  # noqa: F403
from accounts.settings import OIDC_ISSUER, PUBLIC_URL
from api.settings import *  # noqa: F403
from config import demo
from core.environment import read_choice, read_hosts, read_list, read_networks, read_seconds, read_url
from core.keyfile import read_or_create
from frontend.settings import *  # noqa: F403

# Read when numpy is imported. Its idle threads would otherwise spin after every classification.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

DATA_DIR = Path(os.environ.get("TURNOUT_DATA_DIR") or "~/.turnout").expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
BROKER_DIR = DATA_DIR / "broker"
BROKER_DIR.mkdir(exist_ok=True)

if IS_DEMO := (DATA_DIR / demo.MARKER).exists():
    # Browsers share cookies between ports, so the usual name would sign you out of a real installation.
    SESSION_COOKIE_NAME = "demo-sessionid"

SECRET_KEY_IS_GIVEN = bool(os.environ.get("TURNOUT_SECRET_KEY"))
SECRET_KEY = os.environ.get("TURNOUT_SECRET_KEY") or read_or_create(DATA_DIR / "secret-key")
if SECRET_KEY_IS_GIVEN and len(SECRET_KEY) < 32:
    raise ImproperlyConfigured(
        "TURNOUT_SECRET_KEY must be 32 random characters or more. `openssl rand -hex 32` makes one."
    )
# Variables that `${env:NAME}` may read, besides those that end in _API_KEY.
READABLE_ENV = read_list("TURNOUT_READABLE_ENV")

DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *read_hosts("TURNOUT_ALLOWED_HOSTS")]
# Clients on this machine have extra rights, so X-Forwarded-For counts only from named proxies.
TRUSTED_PROXIES = read_networks("TURNOUT_TRUSTED_PROXIES")
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [urlsplit(PUBLIC_URL)._replace(path="").geturl()]
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 86400
    # HSTS for subdomains and its preload list are for the domain's owner to choose. The redirect to HTTPS
    # is the proxy's: here it would loop behind a proxy that is not named in TURNOUT_TRUSTED_PROXIES.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021", "security.W008"]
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
    "allauth.socialaccount",
    *(["allauth.socialaccount.providers.openid_connect"] if OIDC_ISSUER else []),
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

STOP_SECONDS = read_seconds("TURNOUT_STOP_SECONDS", 30)
# How long a job may go without a sign of life from its worker before another one takes it.
JOB_CLAIM_SECONDS = read_seconds("TURNOUT_JOB_CLAIM_SECONDS", 30)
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

if DATABASE_URL := read_url("TURNOUT_DATABASE_URL", "postgres", "postgresql"):
    DATABASES = {"default": dj_database_url.parse(DATABASE_URL, conn_health_checks=True)}
    if not DATABASES["default"]["NAME"]:
        raise ImproperlyConfigured("TURNOUT_DATABASE_URL must end in the name of a database.")
    # Sign-in needs the database anyway, so its throttles hold while Redis is down.
    CACHES = {
        "default": {
            "BACKEND": "django.core.cache.backends.db.DatabaseCache",
            "LOCATION": "turnout_cache",
            "OPTIONS": {"MAX_ENTRIES": 50_000},
        }
    }
    _pool = {"min_size": 1, "max_size": 20, "timeout": 10, "reconnect_timeout": 5}
    DATABASES["default"]["OPTIONS"] = {
        "connect_timeout": 5,
        # A server that vanishes without a word would otherwise be waited for, for up to two hours.
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
        **DATABASES["default"].get("OPTIONS", {}),
        "pool": _pool,
    }

if REDIS_URL := read_url("TURNOUT_REDIS_URL", "redis", "rediss"):
    if not (urlsplit(REDIS_URL).path.removeprefix("/") or "0").isdecimal():
        raise ImproperlyConfigured("TURNOUT_REDIS_URL must end in the number of a database, such as /0.")
    STORE = {"BACKEND": "core.redis_store.RedisStore", "ARGUMENTS": [REDIS_URL]}
    # The layer blocks for 5 s at a time, which is also the client's default time-out.
    _layer = {
        "hosts": [{"address": REDIS_URL, "socket_timeout": 15, "max_connections": 1000}],
        "prefix": "turnout",
    }
    CHANNEL_LAYERS = {"default": {"BACKEND": "channels_redis.core.RedisChannelLayer", "CONFIG": _layer}}
    CELERY_BROKER_URL, CELERY_BROKER_TRANSPORT = REDIS_URL, None
    # Whoever starts a job must not wait for a Redis that is down: the sweep sends the job later.
    _impatient = {"max_retries": 0, "socket_timeout": 3, "socket_connect_timeout": 2}
    CELERY_BROKER_TRANSPORT_OPTIONS = {"global_keyprefix": "turnout:", **_impatient}
    CELERY_BROKER_CONNECTION_MAX_RETRIES = None
    if REDIS_URL.startswith("rediss:") and "ssl_cert_reqs" not in REDIS_URL:
        # Celery would accept any certificate.
        CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "config.logs.Plain"}, "json": {"()": "config.logs.Json"}},
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": read_choice("TURNOUT_LOG_FORMAT", "plain", "json"),
        }
    },
    "root": {
        "handlers": ["stderr"],
        "level": read_choice("TURNOUT_LOG_LEVEL", "WARNING", "DEBUG", "INFO", "ERROR", "CRITICAL"),
    },
    # Below this level they quote addresses with their queries, cookies, tokens and WebSocket messages.
    # Celery would log each of beat's ticks.
    "loggers": {
        name: {"level": "WARNING"} for name in ("uvicorn", "websockets", "urllib3", "oauthlib", "celery")
    },
}
