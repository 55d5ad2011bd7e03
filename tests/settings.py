"""The product's settings, on a data folder that lasts one test run."""
# ruff: noqa: E402

import atexit
import os
import shutil
import tempfile

os.environ["TURNOUT_DATA_DIR"] = tempfile.mkdtemp(prefix="turnout-tests-")
atexit.register(shutil.rmtree, os.environ["TURNOUT_DATA_DIR"], ignore_errors=True)

from config.settings import *  # noqa: F403
from config.settings import DATA_DIR, DATABASES

# A file, so that threads and subprocesses share it as they do in production.
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "turnout.sqlite3")}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
