"""Has schemathesis call every operation of the admin API with generated values."""

import re
import subprocess
import sys
from collections.abc import Iterator

from django.conf import settings

from accounts.models import Role
from benchmarks.faults.team import Team, down
from benchmarks.gateway.report import Verdict as Check
from graders.agents import create_agent
from tests.support.graders import published_grader
from tests.support.installation import TESTER, clean_environment
from tests.support.members import make_member

EXAMPLES = 15
# These call an address that the request, or a provider's preset, gives. In the rest, `pinning` replaces addresses.
CALLING_OUT = r"^/api/(connectors/|evaluate/compare|notices/webhook|setup)"


def run(team: Team) -> Iterator[Check]:
    web = team.webs[0]
    team.configure()
    with down(*team.workers):
        published_grader(create_agent(TESTER, "fuzzed"))
    make_member("other@example.com", Role.ADMIN)
    schema = settings.DATA_DIR / "openapi.json"
    schema.write_bytes(web.api.get("schema").raise_for_status().content)
    options = {
        "url": web.url,
        "header": f"Authorization: Bearer {web.token}",
        "checks": "not_a_server_error",
        "phases": "coverage,fuzzing",
        "exclude-path-regex": CALLING_OUT,
        "max-examples": EXAMPLES,
        "seed": 1,
        "generation-database": "none",
        "suppress-health-check": "all",
        "warnings": "off",
        "request-timeout": 60,
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", str(schema), "--continue-on-failure"]
    command += [f"--{name}={value}" for name, value in options.items()]
    environment = clean_environment(
        SCHEMATHESIS_HOOKS="benchmarks.faults.pinning", PINNED_ADDRESS=team.remote.openai_url, NO_COLOR="1"
    )
    log = team.logs / "schemathesis.log"
    with log.open("wb") as output:
        done = subprocess.run(command, env=environment, cwd=settings.DATA_DIR, stdout=output, stderr=output)
    text = log.read_text()
    if done.returncode:
        print(text, file=sys.stderr)
    counts = [re.search(pattern, text) for pattern in (r"(\d+) generated", r"Tested: (\d+)")]
    calls, operations = (int(found[1]) if found else 0 for found in counts)
    measured = f"{calls:,} calls to {operations} operations, {text.count('[500]')} with status 500"
    yield Check("Generated API calls", measured, "no 500", calls > 0 and not done.returncode)
    # A run that had locked itself out would find nothing.
    status = web.api.get("members").status_code
    yield Check("Its token afterwards", f"status {status}", "still an owner's", status == 200)
