"""A running Turnout for tests.

`installation` serves the real ASGI application on loopback, from a thread of the test process, so a test can
also use the ORM and actions. `worker` adds a real Celery worker, and `run_jobs` runs queued jobs without one.
"""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import anthropic
import httpx2 as httpx
import openai
import pytest
import uvicorn
from django.conf import settings
from django.core.cache import cache
from django.utils.module_loading import autodiscover_modules
from redis import Redis

from accounts.audit import Actor
from accounts.keys import create_key
from core import jobs
from core.models import Job
from routing import activity
from routing.configuration import versions
from routing.models import Activity
from tests.services import free_port
from tests.support.providers import ScriptedProvider

ROOT = Path(__file__).parents[2]
TESTER = Actor.system("tests")

# With the hashing embedder each of these matches its own route, and OFF_TOPIC matches none.
GREETING = "good morning, lovely to see you"
SNIPPET = "write a python function that reverses the words of a sentence and keeps the spacing"
PUZZLE = "weigh event sourcing against plain tables for our ledger and recommend an architecture"
PRIVATE = "draft the letter about the biopsy findings for the woman in ward seven"
OFF_TOPIC = "why did bronze age merchants from cyprus ship their copper in oxhide-shaped ingots"

ROUTES = [
    {"Name": "smalltalk", "Tier": 1, "Utterances": [GREETING]},
    {"Name": "snippets", "Tier": 2, "Utterances": [SNIPPET], "RequiredCapabilities": ["code"]},
    {"Name": "design", "Tier": 4, "Utterances": [PUZZLE]},
]
PRIVATE_ROUTE = {"Name": "patients", "Tier": 1, "Utterances": [PRIVATE], "LocalOnly": True}
CLASSIFICATION = {
    "Embeddings": {"Provider": "Hashing"},
    "Scorer": "MaxSimilarity",
    "DefaultSimilarityThreshold": 0.6,
    "Routes": ROUTES,
    "UnroutedUtterances": [],
}


def model(name, tier, connector="cloud", **settings):
    """A catalog entry whose price grows with its tier. The provider knows it by the same name."""
    prices = {"InputPrice": tier, "OutputPrice": 5 * tier}
    return {"Name": name, "Connector": connector, "Model": name, "Tier": tier, **prices, **settings}


def ladder(base_url, **connector):
    """One connector, with the models t1 to t4."""
    return {
        "Connectors": [{"Name": "cloud", "BaseUrl": base_url, "ApiKey": "made-up-provider-key", **connector}],
        "Models": [model(f"t{tier}", tier) for tier in (1, 2, 3, 4)],
    }


def dialogue(*texts):
    """Chat messages that alternate between the user and the assistant."""
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


def eventually(check, seconds=20):
    """Waits until `check()` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


def clean_environment(**variables):
    """For a subprocess on the tests' data folder and database, with none of this machine's keys."""
    kept = (
        "PATH",
        "HOME",
        "LANG",
        "PYTHON",
        "HF_HOME",
        "HF_HUB_",
        "SSL_CERT_",
        "OPENBLAS_",
        "OMP_",
        "TURNOUT_",
    )
    environment = {name: value for name, value in os.environ.items() if name.startswith(kept)}
    return environment | {"PYTHONPATH": str(ROOT)} | variables


def is_on_disk(text):
    """Whether any file of the installation holds it. Closing a file in this process would drop SQLite's locks."""
    return subprocess.run(["grep", "-rqsF", text, settings.DATA_DIR]).returncode == 0


@contextmanager
def process(*arguments, stderr=None, **variables):
    """Runs `python -m ARGUMENTS` for the length of the block."""
    command = [sys.executable, "-m", *map(str, arguments)]
    child = subprocess.Popen(
        command, env=clean_environment(**variables), cwd=settings.DATA_DIR, stderr=stderr
    )
    try:
        yield child
    finally:
        child.kill()
        child.wait()


class Gateway:
    """A client of one web process."""

    def __init__(self, key, port=None):
        self.key, self.port = key, port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)

    def is_ready(self):
        try:
            return self.http.get("/readyz").status_code == 200
        except httpx.TransportError:
            return False

    def openai(self, **options):
        return openai.OpenAI(
            **{"base_url": f"{self.url}/v1", "api_key": self.key, "max_retries": 0} | options
        )

    def anthropic(self, **options):
        return anthropic.Anthropic(**{"base_url": self.url, "api_key": self.key, "max_retries": 0} | options)

    def post(self, path, body, key=None, headers=None):
        return self.http.post(
            path, json=body, headers={"Authorization": f"Bearer {key or self.key}", **(headers or {})}
        )

    def chat(self, *texts, key=None, headers=None, **body):
        """Sends `dialogue(*texts)`, or `messages=`, to /v1/chat/completions, and returns the HTTP response."""
        return self.post(
            "/v1/chat/completions", {"model": "auto", "messages": dialogue(*texts)} | body, key, headers
        )

    def walk_out(self, path, body, provider):
        """Sends a request, and hangs up once the provider has it and, if it is for a stream, that has begun."""
        earlier = len(provider.requests)
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("POST", path, json.dumps(body), headers)
            eventually(lambda: len(provider.requests) > earlier)
            if body.get("stream"):
                with connection.getresponse() as response:
                    assert response.status == 200 and response.read(1)


class Installation(Gateway):
    def __init__(self):
        if settings.REDIS_URL:
            with Redis.from_url(settings.REDIS_URL) as redis:
                # All but the broker's keys, which a running worker needs.
                for key in redis.scan_iter("turnout:*:*"):
                    redis.delete(key)
        cache.clear()
        self.sections = {}
        self.configure(**CLASSIFICATION)
        super().__init__(self.add_key("app"))

    def configure(self, **sections):
        """Applies a new version, in which the sections given earlier stay unless given again."""
        self.sections |= sections
        return versions.apply(TESTER, self.sections, source="api")

    def add_key(self, name, **limits):
        return create_key(TESTER, name, **limits)[1]

    def activity(self):
        """All entries, oldest first."""
        activity.catch_up()
        return list(Activity.objects.order_by("id"))

    def entry(self, response):
        activity.catch_up()
        return Activity.objects.get(id=response.headers["x-prompt-route-id"])

    def start(self):
        from config.asgi import create_application

        options = {"port": self.port, "lifespan": "on", "log_config": None, "timeout_graceful_shutdown": 1}
        self._server = uvicorn.Server(uvicorn.Config(create_application(), proxy_headers=False, **options))
        self._thread = threading.Thread(target=lambda: asyncio.run(self._server.serve()), daemon=True)
        self._thread.start()
        eventually(self.is_ready, 120)

    def stop(self):
        self._server.should_exit = True
        self._thread.join(30)

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def web_process(self, port=None, **variables):
        """Runs `turnout web` on this installation, and gives its `Gateway`, whose `.process` can be killed."""
        gateway = Gateway(self.key, port)
        with gateway.http, process("config", "web", "--port", gateway.port, **variables) as gateway.process:
            eventually(gateway.is_ready, 120)
            yield gateway


@pytest.fixture
def installation(transactional_db):
    """Has the key "app", the hashing embedder and `ROUTES`, and no models until `configure(**ladder(url))`."""
    running = Installation()
    running.start()
    yield running
    running.http.close()
    running.stop()


@pytest.fixture
def cloud(installation):
    """A scripted provider that serves the installation's models t1 to t4."""
    with ScriptedProvider() as provider:
        installation.configure(**ladder(provider.openai_url))
        yield provider


@pytest.fixture
def onsite(installation, cloud):
    """A second provider, which serves the local model "own" (tier 1, and dearer than t1)."""
    with ScriptedProvider() as provider:
        installation.configure(
            Connectors=[
                *installation.sections["Connectors"],
                {"Name": "onsite", "BaseUrl": provider.openai_url},
            ],
            Models=[
                *installation.sections["Models"],
                model("own", 1, "onsite", IsLocal=True, InputPrice=1.5),
            ],
        )
        yield provider


def served_by(response):
    assert response.status_code == 200, response.text
    return response.headers["x-prompt-route-model"]


def worker_process(**variables):
    return process("config", "worker", **variables)


@pytest.fixture(scope="module")
def worker(django_db_setup):
    """Use it with `installation` or `transactional_db`, since it sees only what is committed."""
    with worker_process() as child:
        yield child


def finished(job_id, seconds=60):
    """Waits for a worker to finish the job, and returns it."""
    return eventually(
        lambda: Job.objects.filter(pk=job_id).exclude(state__in=Job.UNFINISHED).first(), seconds
    )


def run_jobs():
    """Runs every queued job here and now, those that they start included."""
    autodiscover_modules("tasks")
    while job := Job.objects.filter(state=Job.State.QUEUED).order_by("created_at").first():
        jobs.execute(job.pk)
