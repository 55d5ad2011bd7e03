"""The starter model: `transformers serve` on loopback, so that the first request gets a real answer.

`python -m config.starter FD` is the model's process.
"""

import os
import socket
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from config import web
from config.supervisor import GAVE_UP, Child, end_with_supervisor
from core.errors import Refused

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def check_installed() -> None:
    if not all(find_spec(name) for name in ("torch", "transformers", "fastapi", "accelerate")):
        raise Refused(
            "The starter model needs the `local` extra, which is not installed. "
            "Run `pip install '.[local]'` in a checkout, or leave out --starter."
        )


def listen(data_dir: Path) -> socket.socket:
    """Keeps last time's port if it can, since a new one means a new version of the configuration."""
    remembered = data_dir / "starter-port"
    with suppress(FileNotFoundError, ValueError, Refused):
        return web.listen("127.0.0.1", int(remembered.read_text()))
    listener = web.listen("127.0.0.1", 0)
    remembered.write_text(str(listener.getsockname()[1]))
    return listener


def child(listener: socket.socket, data_dir: Path) -> Child:
    log = data_dir / "starter.log"
    log.write_bytes(b"")

    def explain() -> None:
        print(
            f"The starter model {MODEL} could not be downloaded from huggingface.co or loaded.\n"
            f"{log} says why.\n"
            "Everything else is running: add a provider in the portal, or start again when you are online.",
            file=sys.stderr,
        )

    arguments = [__name__, str(listener.fileno())]
    return Child("starter model", arguments, 2, listener, log, stops_last=True, on_giving_up=explain)


def _serve(listener: socket.socket) -> None:
    # On a busy machine torch's threads spin waiting for each other, and answer several times slower than one.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    from transformers.cli.serve import Serve

    class ServeOnListener(Serve):
        """The command opens its port only once the model has loaded. On ours, early requests wait."""

        def run(self) -> None:
            super().run(listener)

    try:
        # The weights are bfloat16, which most processors only emulate.
        ServeOnListener(MODEL, dtype="float32", log_level="warning")
    except (OSError, ValueError) as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        sys.exit(GAVE_UP)


if __name__ == "__main__":
    end_with_supervisor()
    _serve(socket.socket(fileno=int(sys.argv[1])))
