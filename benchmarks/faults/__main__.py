"""Breaks a team's installation on purpose, and prints what held as Markdown. The method is in docs/faults.md."""

import argparse
import os
import signal
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import django

from benchmarks.gateway.report import Report
from tests.services import PostgresServer, RedisServer

PARTS = ["crashes", "stalls", "limits", "fuzzing"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="may be given several times")
    parser.add_argument("--logs", type=Path, help="a folder in which to keep the processes' logs")
    options = parser.parse_args()
    # So that all that was started is stopped then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory(prefix="turnout-faults-") as folder,
        PostgresServer() as postgres,
        RedisServer() as redis,
    ):
        for name in [name for name in os.environ if name.startswith("TURNOUT_")]:
            del os.environ[name]
        os.environ.update(
            DJANGO_SETTINGS_MODULE="config.settings",
            TURNOUT_DATA_DIR=folder,
            TURNOUT_DATABASE_URL=postgres.url,
            TURNOUT_REDIS_URL=redis.url,
            TURNOUT_JOB_CLAIM_SECONDS="8",
            HF_HUB_OFFLINE="1",
        )
        django.setup()
        from benchmarks.faults.team import Team

        report = Report({})
        with Team(postgres, redis, options.logs or Path(folder)) as team:
            for part in [part for part in PARTS if part in (options.part or PARTS)]:
                for check in import_module(f"benchmarks.faults.{part}").run(team):
                    print(
                        f"{'ok' if check.met else 'MISSED'}: {check.work}: {check.measured}", file=sys.stderr
                    )
                    report.checks.append(check)
    print(report.markdown())
    sys.exit(not all(check.met for check in report.checks))


if __name__ == "__main__":
    main()
