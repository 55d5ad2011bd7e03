"""What routing needs to know of a request, gathered in the one pass that also checks its shape."""

from dataclasses import dataclass, field

from protocols.errors import invalid
from protocols.shapes import maybe, need
from protocols.wire import Json

# Where a text stands in the request, so that it can be rewritten there.
Slot = tuple[Json, str]


@dataclass(slots=True)
class Survey:
    max_output_tokens: int | None = None
    max_output_field: str = "max_tokens"
    choices: int = 1
    has_tools: bool = False
    images: int = 0
    documents: int = 0
    # Base64 is not read as text by a model.
    encoded_bytes: int = 0
    document_bytes: int = 0
    system_texts: list[str] = field(default_factory=list)
    user_slots: list[list[Slot]] = field(default_factory=list)
    other_texts: list[str | Json] = field(default_factory=list)
    answers: int = 0
    # The tool results since the newest assistant turn.
    result_ids: list[str] = field(default_factory=list)
    # How many of `user_slots` came before the newest tool result.
    slots_before_results: int = 0
    error_turns: int = 0
    # The newest image or document, or its address.
    newest_attachment: str = ""
    cache_ttls: list[str] = field(default_factory=list)
    # The id under which a provider keeps the earlier turns, if the request does not carry them.
    stored_history: str = ""
    has_late_system: bool = False
    # The history holds something from another provider that one of this protocol would refuse.
    needs_repair: bool = False
    _last_role: str = "system"
    _turn_failed: bool = False

    def add_message(self, role: str, slots: list[Slot]) -> None:
        if role == "user":
            self._last_role = role
            if slots:
                self.user_slots.append(slots)
            return
        texts = [holder[key] for holder, key in slots]
        if role == "assistant":
            self.add_answer()
            self.other_texts += texts
            return
        self.has_late_system |= self._last_role != "system"
        if self.user_slots or self.result_ids:
            self.other_texts += texts
        else:
            self.system_texts += texts

    def add_answer(self) -> None:
        """Neighbouring assistant messages and items are one turn."""
        if self._last_role != "assistant":
            self._last_role = "assistant"
            self.answers += 1
            self.error_turns = self.failed_turns
            self.result_ids = []
            self._turn_failed = False

    def add_result(self, call_id: str, slots: list[Slot], is_error: bool = False) -> None:
        self._last_role = "user"
        self.result_ids.append(call_id)
        self.slots_before_results = len(self.user_slots)
        self._turn_failed |= is_error
        self.other_texts += [holder[key] for holder, key in slots]

    def add_image(self, data: str | None) -> None:
        self.images += 1
        self.newest_attachment = data or ""
        self.encoded_bytes += len(data or "")

    def add_document(self, data: str | None) -> None:
        self.documents += 1
        self.newest_attachment = data or ""
        self.document_bytes += len(data or "")

    @property
    def failed_turns(self) -> int:
        return self.error_turns + 1 if self._turn_failed else 0


def text_slot(holder: Json, key: str, place: str) -> Slot:
    need(holder, key, str, place)
    return holder, key


def role_of(message: Json, roles: tuple[str, ...], place: str) -> str:
    role = message.get("role")
    if role not in roles:
        raise invalid(f"{place}.role", f"must be one of {', '.join(roles)}")
    return "system" if role == "developer" else str(role)


def cache_ttl(holder: Json, place: str) -> str | None:
    if holder.get("cache_control") is None:
        return None
    return "1h" if maybe(holder, "cache_control", dict, place).get("ttl") == "1h" else "5m"
