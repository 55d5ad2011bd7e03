"""How much of a model's configured concurrency an alignment run uses, against a stub that takes 1 s a call.

python -m benchmarks.alignment [--concurrency 8 32] [--rounds 15]

The time is the whole job's: reading transcripts, the calls, recording usage and storing the results.
"""

import argparse
import os
import sys
import tempfile
import time

import django

TARGET = 0.8
DELAY = 1.0
ANSWER = "The parcel left the depot this morning and is due tomorrow. " * 80


def measure(provider, concurrency, rounds):
    from core import jobs
    from graders import aligning, drafts
    from graders.agents import create_agent
    from graders.criteria import approve_criteria
    from routing.configuration import versions
    from tests.support.graders import RUDE, add_labels
    from tests.support.installation import TESTER, ladder, model

    models = {"Models": [model("stub", 1, GradingConcurrency=concurrency)]}
    versions.apply(TESTER, ladder(provider.openai_url) | models, source="api")
    agent = create_agent(TESTER, f"width-{concurrency}")
    approve_criteria(TESTER, agent, [RUDE])
    calls = concurrency * rounds
    add_labels(agent, 0, calls, answer=ANSWER)
    drafts.save_draft(TESTER, agent, RUDE["key"], "stub")
    job = aligning.start_alignment(TESTER, agent)
    provider.requests.clear()

    began = time.perf_counter()
    jobs.execute(job.pk)
    seconds = time.perf_counter() - began

    assert agent.alignment_results.filter(state="pass").count() == len(provider.requests) == calls
    achieved = calls * DELAY / seconds
    print(f"{concurrency:>10} {calls:>6} {seconds:>8.1f} {achieved:>9.1f} {achieved / concurrency:>6.0%}")
    return achieved / concurrency


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--concurrency", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--rounds", type=int, default=15, help="calls for each slot")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(TURNOUT_DATA_DIR=folder, DJANGO_SETTINGS_MODULE="config.settings")
        for name in ("TURNOUT_DATABASE_URL", "TURNOUT_REDIS_URL"):
            os.environ.pop(name, None)
        django.setup()
        from django.core.management import call_command

        from tests.support.graders import verdict
        from tests.support.providers import Answer, ScriptedProvider

        call_command("migrate", verbosity=0)
        print("configured  calls  seconds  achieved  share")
        with ScriptedProvider() as provider:
            provider.respond = lambda request: Answer(verdict("pass"), delay=DELAY)
            shares = [measure(provider, concurrency, options.rounds) for concurrency in options.concurrency]
    if min(shares) < TARGET:
        sys.exit(f"Below the target of {TARGET:.0%}.")


if __name__ == "__main__":
    main()
