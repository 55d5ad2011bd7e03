"""The gateways that Turnout is measured against. Each is installed once, in an environment of its own."""

import json
import os
import re
import secrets
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.gateway.process import ROOT, Gateway, run
from benchmarks.gateway.workloads import NAMED_MODEL

LITELLM_VERSION = "1.108.22"
PORTKEY_VERSION = "1.15.2"
PEERS = ROOT / ".venv-peers"


def virtualenv_with(requirement: str, variable: str) -> Path:
    """The one that the variable names, or else one of our own."""
    if given := os.environ.get(variable):
        return Path(given).absolute()
    home = PEERS / re.sub(r"[^\w.]+", "-", requirement)
    if not (done := home / "installed").exists():
        print(f"Installing {requirement} into {home}", file=sys.stderr)
        run([sys.executable, "-m", "venv", home])
        run([home / "bin/pip", "install", "--constraint", ROOT / "requirements/constraints.txt", requirement])
        done.touch()
    return home


class BareRelay(Gateway):
    name, title = "relay", "Bare relay"

    def set_up(self) -> Sequence[str | Path]:
        self.environment |= {"STUB_URL": self.stub_url, "PYTHONPATH": str(ROOT)}
        options = "--loop uvloop --http httptools --lifespan off --no-access-log --no-proxy-headers"
        application = "benchmarks.gateway.relay:application"
        return [sys.executable, "-m", "uvicorn", application, f"--port={self.port}", *options.split()]


class LiteLLM(Gateway):
    name, title = "litellm", "LiteLLM"
    translates = True

    def set_up(self) -> Sequence[str | Path]:
        home = virtualenv_with(f"litellm[proxy]=={LITELLM_VERSION}", "BENCH_LITELLM")
        show_version = "from importlib.metadata import version; print(version('litellm'))"
        self.title += " " + run([home / "bin/python", "-c", show_version])

        key = f"sk-{secrets.token_hex(16)}"
        model = {"model": "openai/gpt-4o-mini", "api_base": self.stub_url, "api_key": "stub"}
        config = {
            "model_list": [{"model_name": NAMED_MODEL, "litellm_params": model}],
            "general_settings": {"master_key": key},
            "litellm_settings": {
                "telemetry": False,
                "set_verbose": False,
                "json_logs": True,
                # Otherwise it would translate for the Responses protocol, which the stub does not speak.
                "use_chat_completions_url_for_anthropic_messages": True,
            },
        }
        (self.folder / "config.yaml").write_text(json.dumps(config))
        self.headers |= {"Authorization": f"Bearer {key}", "anthropic-version": "2023-06-01"}
        self.environment |= {
            "LITELLM_MODE": "PRODUCTION",
            "LITELLM_LOG": "ERROR",
            # Each of these would otherwise be fetched from the network at start.
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
            "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
            "LITELLM_LOCAL_BLOG_POSTS": "True",
            "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
        }
        options = "--config config.yaml --host 127.0.0.1 --num_workers 1 --telemetry False"
        return [home / "bin/litellm", "--port", str(self.port), *options.split()]


class Portkey(Gateway):
    name, title = "portkey", "Portkey"

    def set_up(self) -> Sequence[str | Path]:
        home = Path(os.environ.get("BENCH_PORTKEY") or PEERS / f"portkey-{PORTKEY_VERSION}").absolute()
        package = home / "node_modules/@portkey-ai/gateway"
        if not package.exists():
            print(f"Installing Portkey into {home}", file=sys.stderr)
            run(["npm", "install", "--prefix", home, f"@portkey-ai/gateway@{PORTKEY_VERSION}"])
        self.title += " " + json.loads((package / "package.json").read_text())["version"]

        self.headers |= {
            "Authorization": "Bearer stub",
            "x-portkey-provider": "openai",
            "x-portkey-custom-host": self.stub_url,
        }
        self.environment["NODE_ENV"] = "production"
        loopback = Path(__file__).with_name("loopback.cjs")
        return [
            "node",
            "--require",
            loopback,
            package / "build/start-server.js",
            f"--port={self.port}",
            "--headless",
        ]
