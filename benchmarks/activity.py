"""Times the Overview, Activity and Usage, pages and API, over a large synthetic log.

python -m benchmarks.activity FOLDER [--rows 1000000]

FOLDER becomes the data folder, and is filled on the first run. TURNOUT_DATABASE_URL, if set, should name an
empty database.
"""

import argparse
import os
import random
import time

import django

DAYS = 30
BATCH = 5000
MODELS = {1: ("tiny", 0.1), 2: ("small", 0.8), 3: ("medium", 3), 4: ("large", 5)}
KEYS = [f"app-{number}" for number in range(1, 21)]

# Rare values occur only in the oldest entry, so that a scan from the newest would read everything.
SEARCHES = """
route=smalltalk route=rare route=none model=large model=rare key=app-1 key=rare reason=SemanticMatch
reason=RetryEscalation tier=4 tier=5 outcome=answered outcome=failed outcome=cancelled flag=sticky flag=trial
flag=local-only flag=degraded conversation=rare feedback=any feedback=Retried feedback=EmptyReply feedback=graded
feedback=ThumbsUp q=summar q=nowhere route=smalltalk&model=large key=app-1&route=rare until=2020-01-01T00:00
feedback=any&model=rare feedback=any&outcome=failed tier=4&outcome=answered&q=nowhere&flag=sticky&key=app-1
""".split()  # noqa: SIM905
REPORTS = ["", "period=24h", "period=365d&by=key", "key=app-1&route=smalltalk", "model=rare"]


def synthetic_entry(moment, route, draw):
    model, price = MODELS[route.tier]
    failed = draw.random() < 0.01
    tokens_in, tokens_out = (0, 0) if failed else (draw.randint(20, 6000), draw.randint(10, 900))
    score = draw.uniform(0.5, 0.9)
    return {
        "id": f"{int(moment * 1e6):014x}{draw.getrandbits(72):018x}",
        "created_at": moment,
        "client": draw.choice(KEYS),
        "protocol": "chat",
        "requested_model": "auto",
        "config_version": 1,
        "preview": draw.choice(route.utterances)[:160],
        "route": route.name,
        "tier": route.tier,
        "reason": "SemanticMatch",
        "similarity": score,
        "by_router": True,
        "conversation": f"{draw.getrandbits(48):012x}",
        "model": model,
        "connector": "synthetic",
        "model_tier": route.tier,
        "sticky": draw.random() < 0.2,
        "outcome": "failed" if failed else "answered",
        "status": 502 if failed else 200,
        "duration_ms": draw.randint(200, 2000 * route.tier),
        "input_tokens": tokens_in,
        "output_tokens": tokens_out,
        "cost": (tokens_in + 5 * tokens_out) * price / 1e6,
        "details": {
            "scores": [[route.name, score], ["continuation", score / 2]],
            "prices": {"input": price, "output": 5 * price, "cacheRead": price, "cacheWrite": price},
        },
    }


def fill(rows):
    from django.db import transaction

    from accounts.audit import Actor
    from feedback.models import Feedback
    from feedback.recording import Subject
    from routing import activity
    from routing.configuration import versions

    models = [
        {"Name": name, "Model": name, "Connector": "synthetic", "Tier": tier}
        | {"InputPrice": price, "OutputPrice": 5 * price}
        for tier, (name, price) in MODELS.items()
    ]
    document = {"Connectors": [{"Name": "synthetic", "BaseUrl": "http://127.0.0.1:9/v1"}], "Models": models}
    routes = versions.apply(Actor.command_line(), document, source="api").config.routes
    draw, step = random.Random(1), DAYS * 86400 / rows
    first = time.time() - rows * step
    for start in range(0, rows, BATCH):
        numbers = range(start, min(start + BATCH, rows))
        entries = [synthetic_entry(first + number * step, draw.choice(routes), draw) for number in numbers]
        if start == 0:
            entries[0] |= dict.fromkeys(("route", "model", "client", "conversation"), "rare")
            entries[0] |= dict.fromkeys(("trial", "local_only", "degraded"), True)
            entries[0] |= {"reason": "RetryEscalation", "tier": 5, "outcome": "cancelled"}
        subjects = [
            Subject(one["id"], one["id"], one["client"], one["route"], one["model"], one["tier"], one["tier"])
            for one in entries
            if one["outcome"] == "answered" and draw.random() < 0.03
        ]
        with transaction.atomic():
            activity.store(entries)
            Feedback.objects.bulk_create(
                Feedback(
                    **one.columns(draw.choice(["Retried", "Corrected"]), "Synthetic.", one.one_tier_more(4))
                )
                for one in subjects
            )


def measure():
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from accounts.models import Member, Role

    client = Client(SERVER_NAME="localhost")
    client.force_login(Member.objects.get_or_create(email="owner@example.com", role=Role.OWNER)[0])
    addresses = ["/", "/api/reliability", "/api/usage/export"]
    for prefix in ("", "/api"):
        addresses += [f"{prefix}/activity?{query}" for query in ("", *SEARCHES)]
        addresses += [f"{prefix}/usage?{query}" for query in REPORTS]
    print("    ms CPU ms queries")
    for address in addresses:
        times = []
        for _ in range(3):
            with CaptureQueriesContext(connection) as queries:
                began = time.perf_counter(), time.process_time()
                response = client.get(address)
                response.getvalue()
                times.append((time.perf_counter() - began[0], time.process_time() - began[1]))
            assert response.status_code == 200, (address, response.status_code)
        wall, cpu = sorted(times)[1]
        print(f"{wall * 1000:6.0f} {cpu * 1000:6.0f} {len(queries):7} {address}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder")
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    os.environ.update(TURNOUT_DATA_DIR=options.folder, DJANGO_SETTINGS_MODULE="config.settings")
    django.setup()
    from django.core.management import call_command

    from routing.models import Activity

    call_command("migrate", verbosity=0)
    if not Activity.objects.exists():
        fill(options.rows)
    measure()


if __name__ == "__main__":
    main()
