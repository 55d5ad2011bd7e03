"""Asks catalog models for JSON, many calls at once, for a job that itself stays synchronous."""

import asyncio
import re
import threading
import time
from collections.abc import Coroutine, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, Self, TypeVar, cast
from weakref import WeakSet

import orjson

from core.errors import Invalid
from graders.lanes import lane_of
from graders.models import Cause
from protocols.errors import ApiError, ErrorKind
from routing import catalog
from routing.calls import Answer, ModelCaller
from routing.configuration import versions
from routing.configuration.document import Configuration, Model
from routing.redaction import preview

K = TypeVar("K")
T = TypeVar("T")

# Lower than prose needs, since transcripts hold JSON, and some servers cut an overlong prompt without saying so.
BYTES_PER_TOKEN = 3.5
LEAST_ANSWER_TOKENS = 200
# Most of this is room for a model that reasons before it answers.
_MOST_ANSWER_TOKENS, _MOST_WITH_HIGH_EFFORT = 4000, 24_000
_RATE_LIMIT_WAITS, _LONGEST_WAIT = 2, 60
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_CAUSES = {
    ErrorKind.CONTEXT_OVERFLOW: Cause.TOO_LONG,
    ErrorKind.TOO_LARGE: Cause.TOO_LONG,
    ErrorKind.INVALID: Cause.REJECTED,
    ErrorKind.PERMISSION: Cause.LOCAL_ONLY,
    ErrorKind.OVER_BUDGET: Cause.BUDGET,
    ErrorKind.NOT_FOUND: Cause.MODEL_CHANGED,
}
# The seconds before each further try of a call that failed.
RETRY_SECONDS = (1, 4, 15)


@dataclass(frozen=True)
class Question:
    model: str
    # The call is made only while `model` still stands for this id.
    provider_model: str
    instructions: str
    material: str
    # A JSON Schema for each field of the answer.
    fields: dict[str, Any]
    local_only: bool
    effort: str | None = None

    @property
    def tokens(self) -> int:
        return round(len(f"{self.instructions}{self.material}".encode()) / BYTES_PER_TOKEN)


@dataclass(frozen=True)
class Reply:
    """Either the model's JSON `document`, or a `cause`. `text` is what the model or the error said."""

    document: dict[str, Any] | None = None
    cause: str = ""
    text: str = ""
    cost: float = 0


def usable_models(config: Configuration | None = None) -> dict[str, Model]:
    """The enabled models by name, the most capable first and the cheaper first among equals."""
    config = config or versions.current().config
    enabled = {offer.name for offer in catalog.offers(config)}
    ordered = sorted(config.models, key=lambda model: (-model.tier, model.input_price))
    return {model.name: model for model in ordered if model.name in enabled}


def choose_model(name: str | None) -> Model:
    """With no name, the most capable one."""
    models = usable_models()
    if not models:
        raise Invalid({"model": "No model is enabled. Add one on the Models page."})
    if name and name not in models:
        raise Invalid({"model": f'No enabled model is named "{name[:80]}". There are: {", ".join(models)}.'})
    return models[name or next(iter(models))]


def obstacle(question: Question, model: Model | None) -> Reply | None:
    """What stands in the way of a call, as far as the catalog tells."""
    if model is None or model.model != question.provider_model:
        text = (
            f"Enable the model {question.model} with the id {question.provider_model}, or make a new draft."
        )
        return Reply(cause=Cause.MODEL_CHANGED, text=text)
    if question.local_only and not model.is_local:
        return Reply(cause=Cause.LOCAL_ONLY)
    if model.context_window and question.tokens + LEAST_ANSWER_TOKENS > model.context_window:
        text = f"It has about {question.tokens:,} tokens, and {model.name} takes {model.context_window:,}."
        return Reply(cause=Cause.TOO_LONG, text=text)
    return None


def object_of(fields: dict[str, Any]) -> dict[str, Any]:
    """A JSON Schema as strict mode wants it."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def read_object(reply: str) -> dict[str, Any] | None:
    """The JSON object that is the whole reply, but for leading thoughts and a code fence.

    An object amid prose is not taken, since it may be one that the model quotes from the transcript.
    """
    text = reply.strip()
    if text.startswith("<think>"):
        text = text.partition("</think>")[2].strip()
    fenced = _FENCED.fullmatch(text)
    try:
        document = orjson.loads(fenced[1] if fenced else text)
    except orjson.JSONDecodeError:
        return None
    return document if isinstance(document, dict) else None


def tidy(text: object, longest: int) -> str:
    """A model's text, fit to be stored."""
    return text.replace("\0", "").strip()[:longest] if isinstance(text, str) else ""


class Asker:
    """Use it with `with`. Its calls are recorded under the name `client`."""

    def __init__(self, client: str) -> None:
        self._client = client
        self._caller: ModelCaller | None = None
        self._running: dict[Future[Reply], Any] = {}
        self._tasks: WeakSet[asyncio.Task[Any]] = WeakSet()
        # For each model, the optional parts of a request that it last accepted.
        self._accepted: dict[str, tuple[str, ...]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        if self._caller is not None:
            try:
                self._submit(self._close(self._caller)).result()
            finally:
                self._loop.call_soon_threadsafe(self._loop.stop)
                self._thread.join()
                self._loop.close()

    def replies(self, questions: Iterable[tuple[K, Question]]) -> Iterator[list[tuple[K, Reply]]]:
        """Yields replies as they come, each with its question's key. Reads `questions` only a little ahead."""
        widths: dict[str, int] = {}
        for key, question in questions:
            caller = self._caller or self._open()
            model = usable_models(caller.router.live.runtime.config).get(question.model)
            if reply := obstacle(question, model):
                yield [(key, reply)]
                continue
            assert model
            widths[model.name] = model.grading_concurrency
            self._running[self._submit(self._ask(caller, question, model.grading_concurrency))] = key
            while len(self._running) >= 2 * sum(widths.values()):
                yield self._finished()
        while self._running:
            yield self._finished()

    def persistent_replies(self, questions: Iterable[tuple[K, Question]]) -> Iterator[list[tuple[K, Reply]]]:
        """`replies`, with two more tries for each call that fails."""
        waiting: Iterable[tuple[K, Question]] = questions
        for pause in (*RETRY_SECONDS[:2], None):
            again: list[tuple[K, Question]] = []
            for batch in self.replies((pair, pair[1]) for pair in waiting):
                is_final = [pause is None or reply.cause != Cause.OUTAGE for _, reply in batch]
                again += [pair for (pair, _), final in zip(batch, is_final, strict=True) if not final]
                yield [
                    (pair[0], reply) for (pair, reply), final in zip(batch, is_final, strict=True) if final
                ]
            if not (again and pause):
                return
            time.sleep(pause)
            waiting = again

    def _finished(self) -> list[tuple[Any, Reply]]:
        done, _ = wait(self._running, return_when=FIRST_COMPLETED)
        return [(self._running.pop(call), call.result()) for call in done]

    def _open(self) -> ModelCaller:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._caller = self._submit(ModelCaller(self._client).__aenter__()).result()
        except BaseException:
            self._loop.call_soon_threadsafe(self._loop.stop)
            raise
        return self._caller

    async def _close(self, caller: ModelCaller) -> None:
        """Unfinished calls must unwind before the loop stops, or their places in the lane are lost."""
        calls = list(self._tasks)
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        await caller.__aexit__()

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _ask(self, caller: ModelCaller, question: Question, width: int) -> Reply:
        self._tasks.add(cast(asyncio.Task[Any], asyncio.current_task()))
        lane = lane_of(question.model)
        ticket, waits = lane.enter(width), 0
        try:
            await asyncio.wrap_future(ticket)
            while True:
                await asyncio.sleep(max(0, lane.paused_until - time.monotonic()))
                try:
                    answer = await self._call(caller, question)
                    break
                except ApiError as error:
                    if error.kind is not ErrorKind.RATE_LIMIT or (waits := waits + 1) > _RATE_LIMIT_WAITS:
                        text = preview(error.message, "Redacted", 500).text
                        return Reply(cause=_CAUSES.get(error.kind, Cause.OUTAGE), text=tidy(text, 600))
                    lane.paused_until = time.monotonic() + min(error.retry_after or 1, _LONGEST_WAIT)
        finally:
            lane.leave(ticket)
        document = read_object(answer.text)
        return Reply(
            document, Cause.UNREADABLE if document is None else "", tidy(answer.text, 500), answer.cost
        )

    async def _call(self, caller: ModelCaller, question: Question) -> Answer:
        """Some providers reject a response format and some a temperature, each in words of its own."""
        body: dict[str, Any] = {
            "messages": [
                {"role": "system", "content": question.instructions},
                {"role": "user", "content": question.material},
            ],
            "max_tokens": _MOST_ANSWER_TOKENS,
        }
        schema = {"name": "answer", "strict": True, "schema": object_of(question.fields)}
        optional = {"response_format": {"type": "json_schema", "json_schema": schema}, "temperature": 0}
        choices = [("response_format", "temperature"), ("response_format",), ("temperature",), ()]
        if question.effort:
            body["reasoning_effort"] = question.effort
            choices = [choice for choice in choices if "temperature" not in choice]
            if question.effort not in ("none", "minimal", "low"):
                body["max_tokens"] = _MOST_WITH_HIGH_EFFORT
        choices.sort(key=lambda choice: choice != self._accepted.get(question.model))
        while True:
            # The catalog may have changed while this call waited for its turn.
            model = usable_models(caller.router.live.runtime.config).get(question.model)
            if model is None or model.model != question.provider_model:
                raise ApiError(ErrorKind.NOT_FOUND, f"The model {question.model} has just been changed.")
            choice = choices.pop(0)
            extras = {name: optional[name] for name in choice}
            try:
                answer = await caller.ask(question.model, body | extras, local_only=question.local_only)
            except ApiError as error:
                if error.kind is not ErrorKind.INVALID or not choices:
                    raise
            else:
                self._accepted[question.model] = choice
                return answer
