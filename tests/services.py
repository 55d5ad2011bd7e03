"""PostgreSQL and Redis servers of the tests' own, on loopback. They can be stopped and started again."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest


def free_port():
    """Left in TIME_WAIT, so that for a minute Linux gives it to no other test. A server can still bind it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def program(name):
    """Debian keeps nginx and PostgreSQL's programs off the PATH. A missing one is a skip, except in CI."""
    found = (
        shutil.which(name)
        or shutil.which(name, path="/usr/sbin")
        or max(map(str, Path("/usr/lib/postgresql").glob(f"*/bin/{name}")), default=None)
    )
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


class Service:
    user = None

    def __init__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="turnout-service-"))
        self.process = None

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(
            list(map(str, self.command())), cwd=self.folder, user=self.user, **quiet
        )
        deadline = time.monotonic() + 60
        while subprocess.run(list(map(str, self.probe())), **quiet).returncode:
            assert self.process.poll() is None and time.monotonic() < deadline, (
                f"{self.command()} did not start"
            )
            time.sleep(0.05)

    def stop(self):
        """At once, as in a crash."""
        if self.process.poll() is None:
            self.process.send_signal(self.crash_signal)
            self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *failure):
        self.stop()
        shutil.rmtree(self.folder)


class RedisServer(Service):
    crash_signal = signal.SIGKILL

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]

    def probe(self):
        return [program("redis-cli"), "-p", self.port, "ping"]


class PostgresServer(Service):
    crash_signal = signal.SIGQUIT
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None

    def __init__(self):
        super().__init__()
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--username=turnout", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run(
            [program("initdb"), *options, "data"],
            cwd=self.folder,
            user=self.user,
            check=True,
            capture_output=True,
        )

    @property
    def url(self):
        return f"postgres://turnout@127.0.0.1:{self.port}/postgres"

    def command(self):
        options = [
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            "fsync=off",
            "max_connections=200",
        ]
        return [program("postgres"), "-D", "data", "-p", self.port, *(f"--{option}" for option in options)]

    def probe(self):
        return [program("pg_isready"), "-h", "127.0.0.1", "-p", self.port, "-U", "turnout"]
