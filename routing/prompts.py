"""What a person typed in a request, as opposed to what their client added."""

from collections.abc import Iterable, Sequence

from protocols.requests import ClientRequest
from routing.choices import Callout, Names
from routing.classification.text import typed_text

# Providers reject an empty message, which is what a callout on its own would leave.
_BARE_CALLOUT = "(continue)"


class Typed:
    """A request's typed messages, with their callouts taken out of the request. Read only as far as asked."""

    __slots__ = ("_messages", "_tags", "callouts", "first", "newest", "newest_callout", "with_callouts")

    def __init__(self, request: ClientRequest, names: Names, injected_tags: Sequence[str]) -> None:
        self._tags = injected_tags
        self.callouts: list[Callout] = []
        # Each message that has a callout, as it was typed: this is the form in which clients quote it.
        self.with_callouts: list[str] = []
        self.newest_callout: Callout | None = None
        self._messages = request.user_texts
        if any("@" in block for blocks in self._messages for block in blocks):
            self._take_callouts(request, names)
        self.first = self._first_of(self._messages)
        self.newest = self.first if len(self._messages) == 1 else self._first_of(reversed(self._messages))

    def interrupts(self, request: ClientRequest) -> bool:
        """Whether the person stopped a tool call and typed something new, which comes with the results."""
        return bool(self._text(request.texts_after_results))

    def all(self) -> list[str]:
        return [text for blocks in self._messages if (text := self._text(blocks))]

    def _text(self, blocks: Sequence[str]) -> str:
        return "\n".join([text for block in blocks if (text := typed_text(block, self._tags).strip())])

    def _first_of(self, messages: Iterable[Sequence[str]]) -> str:
        return next(filter(None, map(self._text, messages)), "")

    def _take_callouts(self, request: ClientRequest, names: Names) -> None:
        rewritten = {}
        for blocks in self._messages:
            # Clients put notes of their own, and messages that got no answer, in blocks before the typed one.
            filled = [(block, typed) for block in blocks if (typed := self._text([block]))]
            if filled:
                self.newest_callout = None
            for block, typed in filled:
                if not (callout := names.callout(typed)):
                    continue
                self.newest_callout = callout
                self.callouts.append(callout)
                self.with_callouts.append(typed)
                # An injected block before it may hold the same word.
                start = block.rfind(typed) if typed in block else block.find(callout.spelling.strip())
                before, after = block[:start], block[start + len(callout.spelling.strip()) :].lstrip()
                rewritten[block] = before + (after or _BARE_CALLOUT)
        if rewritten:
            self._messages = [[rewritten.get(block, block) for block in blocks] for blocks in self._messages]
            request.rewrite_user_texts(lambda block: rewritten.get(block, block))
