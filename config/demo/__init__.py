"""`turnout demo`: a throwaway installation, filled with synthetic traffic."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A data folder that holds this file is a demo's.
MARKER = "synthetic"


@contextmanager
def set_apart() -> Iterator[None]:
    """Enter before Django reads its settings: it then sees no real installation, and no provider's key."""
    for name in list(os.environ):
        if name.startswith("TURNOUT_") or name.endswith("_API_KEY"):
            del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="turnout-demo-", ignore_cleanup_errors=True) as folder:
        Path(folder, MARKER).touch()
        os.environ["TURNOUT_DATA_DIR"] = folder
        yield
