"""Recognises a short correction in other words, by its closeness to examples. It never holds up a request."""

import logging
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from importlib.resources import files

from feedback.phrases import SHORT_MESSAGE
from routing.configuration.learning import FeedbackSettings
from routing.embeddings import Embed, Embedder, Vectors
from routing.runtime import Runtime
from routing.turns import Turn

logger = logging.getLogger(__name__)

_checking = ThreadPoolExecutor(1, "corrections")
# Under more load than the embedder can follow, checks are dropped rather than piled up.
_backlog = threading.Semaphore(256)
# People leave out question marks.
_QUESTION_OR_CODE = re.compile(
    r"[?？¿]|```|^(?:why|how|what|which|where|is|does|can|could|should|waarom|hoe|wat|warum|wieso|wie|was ist"
    r"|pourquoi|comment|est-ce|por qu[eé]|c[oó]mo|perch[eé]|cosa|o que)\b",
    re.IGNORECASE,
)


def is_candidate(message: str) -> bool:
    return 0 < len(message) <= SHORT_MESSAGE and not _QUESTION_OR_CODE.search(message)


def applies_to(turn: Turn) -> bool:
    config = turn.runtime.config
    return (
        is_candidate(turn.prompt)
        and config.middleware.feedback.correction_similarity > 0
        and config.embeddings.provider != "Hashing"
        and not (config.embeddings.is_remote and turn.decision and turn.decision.local_only)
    )


def check_later(runtime: Runtime, message: str, if_correction: Callable[[], None]) -> None:
    def check() -> None:
        try:
            classifier = runtime.decider.classifier()
            if classifier and is_correction(message, classifier.embedder, runtime.config.middleware.feedback):
                if_correction()
        except Exception as error:  # Providers' libraries raise classes of their own.
            logger.warning("A follow-up could not be checked for a correction: %s", type(error).__name__)
        finally:
            _backlog.release()

    if _backlog.acquire(blocking=False):
        _checking.submit(check)


def is_correction(message: str, embedder: Embedder, settings: FeedbackSettings) -> bool:
    correction, next_step = _closeness(embedder.embed, message)
    return (
        correction >= settings.correction_similarity and correction - next_step >= settings.correction_margin
    )


@lru_cache(maxsize=1024)
def _closeness(embed: Embed, message: str) -> tuple[float, float]:
    vector = embed([message])[0]
    corrections, next_steps = _examples(embed)
    return float((corrections @ vector).max()), float((next_steps @ vector).max())


@lru_cache(maxsize=2)
def _examples(embed: Embed) -> list[Vectors]:
    folder = files("feedback") / "examples"
    return [
        embed((folder / name).read_text(encoding="utf-8").splitlines())
        for name in ("corrections.txt", "next-steps.txt")
    ]
