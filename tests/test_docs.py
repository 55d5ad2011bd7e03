"""The manual's examples run, and what it names exists."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from django.core.management import call_command, get_commands, load_command_class
from django.urls import Resolver404, resolve

from accounts.models import GatewayKey
from accounts.tokens import create_token
from evaluation import EvaluationSet
from graders.models import Review
from routing.configuration.document import parse
from tests.support.capture import store_captured
from tests.support.installation import GREETING, ROOT, clean_environment, dialogue

PAGES = {path.name: path for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
EVERYTHING = "\n".join(path.read_text() for path in PAGES.values())


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


def commands(script):
    lines = script.replace("\\\n", "").replace("$ ", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("turnout ")]


@pytest.mark.parametrize("page", ["classification.md", "evaluation.md"])
def test_python_examples_print_what_their_comments_say_without_django(page):
    [example] = examples(page, "python")
    script = f"{example}\nimport sys; assert 'django' not in sys.modules"
    run = subprocess.run(
        [sys.executable, "-c", script], env=clean_environment(), capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert run.stdout.splitlines() == re.findall(r"  # (.*)", example)


def test_the_curl_and_sdk_examples_work(installation, cloud, captured, actor, owner):
    def curl(page, **replacements):
        [script] = [script for script in examples(page, "sh") if script.startswith("curl")]
        for old, new in {"http://127.0.0.1:8000": installation.url, **replacements}.items():
            script = re.sub(old, new, script)
        variables = clean_environment(
            TURNOUT_KEY=installation.key, TOKEN=create_token(actor, owner, "docs")[1]
        )
        subprocess.run(f"{script.strip()} --fail-with-body --silent", shell=True, env=variables, check=True)

    curl("README.md")
    exec(
        examples("capture.md", "python")[0], {"client": installation.openai(), "messages": dialogue(GREETING)}
    )
    store_captured(answer := installation.chat(GREETING, "Hello.", "And to you."))
    curl("capture.md")
    curl("feedback.md", **{"[0-9a-f]{32}": answer.headers["x-prompt-route-id"]})
    curl("team.md")
    conversation = captured.conversations.get(external_id="ticket-4812")
    assert conversation.metadata["plan"] == "team" and conversation.outcomes.get().value
    assert GatewayKey.objects.get(name="support-bot").requests_per_minute == 600


def test_the_import_examples_work(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs.jsonl").write_text(examples("reviews.md", "json")[0])
    (tmp_path / "reviews.csv").write_text(examples("reviews.md", "csv")[0])
    for command in [
        *commands(examples("reviews.md", "sh")[0]),
        ["import", "reviews", "helpdesk", "reviews.csv"],
    ]:
        call_command(*command)
    assert Review.objects.get().codes == ["refunds", "overpromise"]
    assert len(EvaluationSet.parse(examples("evaluation.md", "jsonl")[0])) == 4


def test_configuration_examples_are_valid():
    [whole] = map(json.loads, examples("configuration.md", "json"))
    [judge], [tuning] = examples("feedback.md", "json"), examples("tuning.md", "json")
    config = parse(whole | json.loads(judge) | json.loads(tuning))
    assert config.middleware.judge.enabled and len(config.models) == 2


def test_commands_take_the_options_shown():
    shown = [one for page in PAGES for script in examples(page, "(?:sh|console)") for one in commands(script)]
    assert shown
    for name, *arguments in shown:
        load_command_class(get_commands()[name], name).create_parser("turnout", name).parse_args(arguments)


def test_every_api_path_named_exists():
    def exists(path):
        try:
            return resolve(
                "/"
                + re.sub(r"\{\w+\}", "1", path.replace("jobs/{id}", f"jobs/{'0' * 8}{'-0000' * 4}{'0' * 8}"))
            )
        except Resolver404:
            return False

    named = set(re.findall(r"(?:GET|PUT|POST|PATCH|DELETE) /?(api/[\w/{}-]*[\w}])", EVERYTHING))
    assert named and not [path for path in named if not exists(path)]


def test_every_variable_is_documented():
    sources = [
        path
        for path in ROOT.glob("[!.]*/**/*.py")
        if not {"tests", "benchmarks"} & set(path.parts[len(ROOT.parts) :])
    ]
    read = {name for path in sources for name in re.findall(r'"(TURNOUT_[A-Z_]+[A-Z])"', path.read_text())}
    # `serve` sets this one for its own children.
    assert {name for name in read if name not in EVERYTHING} == {"TURNOUT_SUPERVISED"}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
