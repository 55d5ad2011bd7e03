"""The product's settings, on a data folder that lasts one test run.

With TURNOUT_TEST_MODE=team they use a PostgreSQL and a Redis server that last as long.
"""
# ruff: noqa: E402

import atexit
import os
import shutil
import tempfile
from contextlib import ExitStack

from tests.services import PostgresServer, RedisServer

os.environ["TURNOUT_DATA_DIR"] = tempfile.mkdtemp(prefix="turnout-tests-")
atexit.register(shutil.rmtree, os.environ["TURNOUT_DATA_DIR"], ignore_errors=True)

for name in ("TURNOUT_DATABASE_URL", "TURNOUT_REDIS_URL"):
    os.environ.pop(name, None)
if os.environ.get("TURNOUT_TEST_MODE") == "team":
    _services = ExitStack()
    atexit.register(_services.close)
    _postgres = _services.enter_context(PostgresServer())
    os.environ["TURNOUT_DATABASE_URL"] = _postgres.url.removesuffix("postgres") + "turnout"
    os.environ["TURNOUT_REDIS_URL"] = _services.enter_context(RedisServer()).url

from config.settings import *  # noqa: F403
from config.settings import DATABASES

# The very database that the settings name, so that subprocesses share it as they do in production.
DATABASES["default"]["TEST"] = {"NAME": str(DATABASES["default"]["NAME"])}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each of the many test clients would index every static file.
WHITENOISE_AUTOREFRESH = True
