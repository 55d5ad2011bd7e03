"""Measures prompts against one configuration's routes, and hands the measurements to the decision."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from routing.classification.complexity import complexity
from routing.classification.decision import Decision, Measurements, Rules, decide, undecided
from routing.classification.scorers import Examples, Learned, MaxSimilarity, Scorer
from routing.classification.text import embedded_text, passages
from routing.classification.thresholds import default_threshold, scale_of
from routing.configuration.document import Configuration
from routing.embeddings import Embed, Embedder, Vectors
from routing.embeddings.embedder import mapped_matrix

logger = logging.getLogger(__name__)

# Rounded so that an utterance scores exactly 1, and the score shown is the score that decided.
SCORE_DECIMALS = 4
_BATCH = 1000


@dataclass(frozen=True, slots=True)
class _Reading:
    """What a prompt's text says before anything is embedded."""

    complexity: float = 0.0
    text: str = ""
    passages: Sequence[str] = ()
    skipped: bool = False
    unchecked: bool = False


class Classifier:
    """Immutable once built, and safe to share between threads. Every method blocks.

    Building embeds the utterances and fits the scorer. `vectors` stands in for the embedder there and in
    `measure`, so that a caller can keep vectors between runs. `known` holds vectors already at hand.
    """

    def __init__(
        self,
        config: Configuration,
        embedder: Embedder,
        vectors: Embed | None = None,
        known: Mapping[str, Vectors] | None = None,
    ) -> None:
        self.config, self.embedder = config, embedder
        self._bulk_embed = vectors or embedder.embed
        self._known = dict(known or {})
        self._local_only = np.flatnonzero([route.local_only for route in config.routes])
        self.rules = Rules.of(config, default_threshold(config, self._embed_once))
        listed = (*(route.utterances for route in config.routes), config.unrouted_utterances)
        groups = [list(map(self.embedded_text, utterances)) for utterances in listed]
        # As they are embedded.
        self.utterances = [text for group in groups for text in group]
        self._scorer: Scorer = (
            Learned(self._examples(self._named(groups)), scale_of(config.embeddings, self._embed_once).origin)
            if config.scorer == "Learned" and self.utterances
            else MaxSimilarity(self._examples(groups))
        )

    def reconfigured(self, config: Configuration) -> "Classifier":
        """A classifier for other routes or settings. The embedder stays, and sees only new utterances."""
        return Classifier(config, self.embedder, self._bulk_embed, self._known)

    def classify(self, prompt: str) -> Decision:
        return self.classify_all([prompt])[0]

    def classify_all(self, prompts: Sequence[str]) -> list[Decision]:
        """Never raises for a failed embedder: a request still has to go somewhere."""
        readings = [self._read(prompt) for prompt in prompts]
        try:
            measured = self._measure(readings, self.embedder.embed, {})
        except Exception as error:  # Providers' libraries raise classes of their own.
            logger.warning("A prompt could not be classified: %s", error)
            return [undecided(self.rules, reading.complexity) for reading in readings]
        return decide(self.rules, measured)

    def measure(self, prompts: Sequence[str], reuse: Measurements | None = None) -> Measurements:
        """Exactly what `classify` decides on. `reuse` is an earlier measurement with the same embedder."""
        readings = [self._read(prompt) for prompt in prompts]
        return self._measure(readings, self._bulk_embed, reuse.vectors if reuse else {})

    def embedded_text(self, prompt: str) -> str:
        return embedded_text(prompt, self.config.embedded_tokens, self.config.embed_prose_only)

    def _embed_once(self, texts: Sequence[str]) -> Vectors:
        """Fills one matrix a batch at a time, and remembers views into it, so that no vector is held twice."""
        vectors = np.zeros(0, dtype=np.float32)
        for start in range(0, len(texts), _BATCH):
            found = _vectors_of(batch := texts[start : start + _BATCH], self._bulk_embed, self._known)
            if not start:
                vectors = mapped_matrix(len(texts), len(found[batch[0]]))
            for row, text in enumerate(batch, start):
                vectors[row], self._known[text] = found[text], vectors[row]
        return vectors

    def _named(self, groups: list[list[str]]) -> list[list[str]]:
        """A route's name, such as "lost-card", often says what it is for, so it can count as an example."""
        names = [re.sub(r"[-_./]", " ", route.name) for route in self.config.routes]
        return [group and [*group, name] for group, name in zip(groups, names, strict=False)] + groups[-1:]

    def _examples(self, groups: list[list[str]]) -> Examples:
        texts = [text for group in groups for text in group]
        labels = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        return Examples(texts, self._embed_once(texts), labels, len(groups))

    def _read(self, prompt: str) -> _Reading:
        if not (prompt := prompt.strip()):
            return _Reading()
        demand = complexity(prompt)
        if len(self._local_only):
            parts = passages(prompt, self.config.local_only_passages)
            return _Reading(demand, self.embedded_text(prompt), parts or (), unchecked=parts is None)
        if demand >= self.config.complexity_short_circuit_threshold:
            return _Reading(demand, skipped=True)
        return _Reading(demand, self.embedded_text(prompt))

    def _measure(
        self, readings: Sequence[_Reading], embed: Embed, known: Mapping[str, Vectors]
    ) -> Measurements:
        texts = (text for reading in readings if reading.text for text in (reading.text, *reading.passages))
        vectors = _vectors_of(texts, embed, known)
        scores = np.full((len(readings), len(self.config.routes) + 1), -1.0)
        sensitivity = np.full((len(readings), len(self.config.routes)), -np.inf)
        read = {row: reading.text for row, reading in enumerate(readings) if reading.text}
        scored = self._scorer.scores(list(read.values()), [vectors[text] for text in read.values()])
        for row, found in zip(read, scored, strict=True):
            scores[row] = found
            if len(self._local_only):
                parts = list({read[row], *readings[row].passages})
                resemblances = list(self._scorer.resemblances(parts, [vectors[part] for part in parts]))
                sensitivity[row, self._local_only] = np.max(resemblances, axis=0)[self._local_only]
        scores = scores.round(SCORE_DECIMALS)
        return Measurements(
            scores=scores[:, :-1],
            unrouted=scores[:, -1],
            sensitivity=sensitivity.round(SCORE_DECIMALS),
            complexity=np.array([reading.complexity for reading in readings]),
            empty=np.array([not (reading.text or reading.skipped) for reading in readings], dtype=np.bool_),
            skipped=np.array([reading.skipped for reading in readings], dtype=np.bool_),
            unchecked=np.array([reading.unchecked for reading in readings], dtype=np.bool_),
            vectors=vectors,
        )


def _vectors_of(texts: Iterable[str], embed: Embed, known: Mapping[str, Vectors]) -> dict[str, Vectors]:
    """Each distinct text's vector, embedding in one call those that are not known."""
    wanted = dict.fromkeys(texts)
    missing = [text for text in wanted if text not in known]
    fresh = dict(zip(missing, embed(missing), strict=True)) if missing else {}
    return {text: fresh[text] if text in fresh else known[text] for text in wanted}
