"""The `turnout` command as a user runs it: in its own process, on its own data folder."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import urllib.error
import urllib.request

import psutil

from tests.support.installation import ROOT, clean_environment, eventually

PATIENCE = 120


def all_ended(processes):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(ended, processes))


def streamed_text(output):
    events = [json.loads(line[6:]) for line in output.splitlines() if line.startswith("data: {")]
    assert output.rstrip().endswith("data: [DONE]"), output
    return "".join(choice["delta"].get("content") or "" for event in events for choice in event["choices"])


class Turnout:
    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "data"
        self.program = [sys.executable, ROOT / "manage.py"]
        self.environment = clean_environment(TURNOUT_DATA_DIR=str(self.data))
        # Always an embedded installation, whichever database the other tests use.
        for name in ("TURNOUT_DATABASE_URL", "TURNOUT_REDIS_URL"):
            self.environment.pop(name, None)
        self.servers = []

    def start(self, *arguments, **options):
        command = [*self.program, *map(str, arguments)]
        return subprocess.Popen(command, env=self.environment, cwd=self.folder, text=True, **options)

    def __call__(self, *arguments, stdin=""):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.start(*arguments, **pipes) as process:
            try:
                output = process.communicate(stdin, timeout=PATIENCE)
            finally:
                process.kill()
        return subprocess.CompletedProcess(arguments, process.returncode, *output)

    def python(self, code):
        done = self("shell", "--verbosity=0", "--command", code)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def serve(self, *arguments):
        self.servers.append(server := Server(self, arguments))
        server.address = server.wait_for(r"The portal is at (\S+)")[1]
        server.wait_for("Ctrl-C stops")
        return server

    def stop_servers(self):
        for server in self.servers:
            server.process.kill()
            server.process.wait()
            # pytest shows this if the test failed.
            print(server.output)


class Server:
    def __init__(self, turnout, arguments, command="serve"):
        self.log = turnout.folder / f"serve-{len(turnout.servers)}.log"
        with self.log.open("w") as log:
            self.process = turnout.start(
                command, "--port=0", *arguments, stdout=log, stderr=log, process_group=0
            )

    @property
    def output(self):
        return self.log.read_text()

    def wait_for(self, pattern, seconds=PATIENCE):
        def printed():
            assert self.process.poll() is None, "serve has ended"
            assert self.output.count("Restarting") < 5, "its children keep dying"
            return re.search(pattern, self.output)

        return eventually(printed, seconds)

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, command):
        return next(child for child in self.children() if command in child.cmdline())

    def get(self, path, **headers):
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )
        with opener.open(
            urllib.request.Request(self.address + path, headers=headers), timeout=PATIENCE
        ) as reply:
            return reply.read().decode()

    def is_ready(self):
        try:
            self.get("/readyz")
        except urllib.error.HTTPError:
            return False
        return True

    @property
    def owner_link(self):
        return re.search(rf"works once:\s+{self.address}(\S+)", self.output)[1]

    def curl(self):
        """Starts the printed curl line."""
        line = re.search(r"curl .*", self.output)[0]
        return subprocess.Popen(
            [*shlex.split(line), "--silent", "--noproxy", "*"], stdout=subprocess.PIPE, text=True
        )

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)
