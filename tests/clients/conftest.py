"""These tests need the real coding agents, so they run only under `make test-clients`, which installs them."""

import os

collect_ignore_glob = [] if os.environ.get("TURNOUT_TEST_CLIENTS") else ["test_*.py"]
