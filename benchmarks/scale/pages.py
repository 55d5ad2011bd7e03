"""Every page and API read, as the owner, through Django's test client."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from django.test import Client

from accounts.models import Member
from benchmarks.scale.addresses import addresses
from benchmarks.scale.timing import Timing, repeated
from config import memory


def owner_client() -> Client:
    client = Client(headers={"Host": "localhost"})
    client.force_login(Member.objects.earliest("pk"))
    return client


def fetch(client: Client, address: str) -> Any:
    response = client.get(address)
    response.getvalue()
    return response


def run(size: float) -> Iterator[Timing]:
    client, answers = owner_client(), {}

    def read(address: str) -> None:
        answers[address] = fetch(client, address).status_code

    listed = list(addresses())
    # As in the web process.
    memory.keep_low()
    for name, address in listed:
        yield repeated("API reads" if address.startswith("/api/") else "Pages", name, partial(read, address))
        if answers[address] >= 400:
            print(f"{address} answered {answers[address]}.", file=sys.stderr)
