"""Synthetic prompts: the opening of a starting route's utterance, and some words of a made-up topic."""

import random
import re
from typing import Any

from evaluation import Case
from routing.starter import starting_routes

ROUTES = 20
UTTERANCES, CASES = 20_000, 10_000


def route_name(topic: int) -> str:
    return f"topic-{topic}"


def tier_of(topic: int) -> int:
    return 1 + topic % 4


class Texts:
    def __init__(self, seed: int) -> None:
        self.draw = random.Random(seed)
        routes = starting_routes()
        self._openings = [[" ".join(text.split()[:5]) for text in route.utterances] for route in routes]
        said = " ".join(text for route in routes for text in route.utterances)
        self._words = sorted(set(re.findall(r"\b[a-z]{4,}\b", said)))
        self._topics = [random.Random(topic).sample(self._words, 30) for topic in range(ROUTES)]

    def prompt(self, topic: int) -> str:
        opening = self.draw.choice(self._openings[topic % len(self._openings)])
        own = self.draw.choices(self._topics[topic], k=self.draw.randint(1, 5))
        return " ".join([opening, *own, *self.draw.choices(self._words, k=3)])

    def routes(self, size: float) -> list[dict[str, Any]]:
        return [
            {
                "Name": route_name(topic),
                "Tier": tier_of(topic),
                "Utterances": [self.prompt(topic) for _ in range(round(UTTERANCES * size / ROUTES))],
            }
            for topic in range(ROUTES)
        ]

    def cases(self, count: float) -> list[Case]:
        topics = self.draw.choices(range(ROUTES), k=round(count))
        return [Case(self.prompt(topic), tier_of(topic), route_name(topic)) for topic in topics]
