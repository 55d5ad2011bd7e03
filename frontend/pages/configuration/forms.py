"""Forms made from the document's sections, so that a new setting gets its field by itself.

They only turn text into values. Judging the values is left to the document, as it is for the API.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from django import forms

from core.errors import Invalid, Refused
from core.secrets import REFERENCE
from core.uploads import parse_json
from frontend.forms import show_refusal
from routing.configuration.base import Section
from routing.configuration.credentials import MASK

# Stands for a line break within an utterance, since a real one starts the next utterance.
LINE_BREAK = "⏎"
_LINE_END = re.compile(r"\r\n|\r|\n")
_SPELLINGS = {"api": "API", "url": "URL", "ttl": "TTL"}


def label_for(name: str) -> str:
    words = [_SPELLINGS.get(word.lower(), word.lower()) for word in re.findall(r"[A-Z][a-z0-9]*", name)]
    text = " ".join(words)
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class Setting:
    """One field of a section, as its JSON schema describes it."""

    name: str
    schema: Mapping[str, Any]
    is_optional: bool
    """Empty is one of its values."""

    @property
    def kind(self) -> str:
        kind = self.schema.get("type")
        if "$ref" in self.schema:
            return "section"
        if kind == "array" and self.schema["items"].get("type") in ("string", "number", "integer"):
            return "lines" if self.name.endswith("Utterances") else "list"
        return kind if kind in ("boolean", "integer", "number", "string") else "json"

    @property
    def is_checkbox(self) -> bool:
        return self.kind == "boolean" and not self.is_optional

    def text(self, value: Any) -> Any:
        if value is None or self.is_checkbox:
            return value
        if self.kind == "lines":
            return "\n".join(_LINE_END.sub(LINE_BREAK, line) for line in value)
        if self.kind == "list":
            return ", ".join(map(str, value))
        if self.kind in ("json", "boolean"):
            return json.dumps(value, indent=2, ensure_ascii=False)
        return str(value).removesuffix(".0") if self.kind == "number" else str(value)

    def value(self, text: Any) -> Any:
        if self.kind == "lines":
            return [line.replace(LINE_BREAK, "\n") for line in _LINE_END.split(text) if line.strip()]
        if self.kind == "list":
            return [item.strip() for item in text.split(",") if item.strip()]
        if text == "":
            return None
        return parse_json(text.encode()) if self.kind == "json" else text

    def field(self, choices: Sequence[str] | None) -> forms.Field:
        options = {"label": label_for(self.name), "help_text": self._help(), "required": False}
        if self.is_checkbox:
            return forms.BooleanField(**options)  # type: ignore[arg-type]
        return forms.CharField(widget=self._widget(choices), **options)  # type: ignore[arg-type]

    def _help(self) -> str:
        hint = {
            "lines": f"One a line; {LINE_BREAK} stands for a line break within one.",
            "list": "Separated by commas.",
        }.get(self.kind, "As [days.]hh:mm:ss." if self.schema.get("format") == "time-span" else "")
        return f"{self.schema.get('description', '')} {hint}".strip()

    def _widget(self, choices: Sequence[str] | None) -> forms.Widget:
        words = self.schema.get("enum") if choices is None else choices
        pairs = (
            [("true", "Yes"), ("false", "No")] if self.kind == "boolean" else [(w, w) for w in words or ()]
        )
        if pairs or choices is not None:
            return forms.Select(choices=[("", "–"), *pairs] if self.is_optional else pairs)
        if self.kind in ("lines", "json"):
            return forms.Textarea({"rows": 18, "spellcheck": "false", "wrap": "off"})
        default = self.text(self.schema.get("default"))
        attributes = {"autocomplete": "off"} | ({"placeholder": default} if default else {})
        if self.kind in ("integer", "number"):
            return forms.NumberInput(attributes | {"step": "any" if self.kind == "number" else 1})
        return forms.TextInput(attributes)


@cache
def settings_of(section: type[Section]) -> dict[str, Setting]:
    # The schema's own defaults spell time spans in ISO 8601, which the document does not take.
    found, defaults = {}, section.model_construct().model_dump(mode="json")
    for name, schema in section.model_json_schema()["properties"].items():
        schema |= {"default": defaults[name]} if name in defaults else {}
        shapes = [shape for shape in schema.get("anyOf", ()) if shape.get("type") != "null"]
        is_optional = len(shapes) < len(schema.get("anyOf", ()))
        found[name] = Setting(name, schema | shapes[0] if len(shapes) == 1 else schema, is_optional)
    return found


class KeyInput(forms.TextInput):
    """Shows a reference or ***, and never a key."""

    @staticmethod
    def is_showable(value: str | None) -> bool:
        return not value or value.strip() == MASK or bool(REFERENCE.fullmatch(value.strip()))

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        shown = value if self.is_showable(value) else ""
        context = super().get_context(name, shown, attrs)
        context["widget"]["type"] = "text" if shown and shown != MASK else "password"
        return context


class SectionForm(forms.Form):
    """Its fields have the document's names. `values` are masked document values."""

    def __init__(
        self,
        section: type[Section],
        values: Mapping[str, Any],
        *,
        only: Collection[str] | None = None,
        choices: Mapping[str, Sequence[str]] | None = None,
        **options: Any,
    ) -> None:
        every = settings_of(section)
        self.settings = {name: every[name] for name in only or every}
        self.defaults = {
            name: setting.schema["default"]
            for name, setting in self.settings.items()
            if "default" in setting.schema
        }
        shown = self.defaults | dict(values)
        initial = {name: setting.text(shown.get(name)) for name, setting in self.settings.items()}
        super().__init__(initial=initial, **options)
        self.fields = {name: each.field((choices or {}).get(name)) for name, each in self.settings.items()}
        if "ApiKey" in self.fields:
            self.fields["ApiKey"].widget = KeyInput({"autocomplete": "new-password", "spellcheck": "false"})

    def values(self) -> dict[str, Any]:
        """An emptied field that cannot be empty is left out, so that it takes its default."""
        found = {name: setting.value(self.cleaned_data[name]) for name, setting in self.settings.items()}
        return {
            name: value
            for name, value in found.items()
            if value is not None or self.settings[name].is_optional
        }

    def ask_for_the_key_again(self) -> None:
        """For a form that is shown again. Saving it as it is would otherwise drop the key unnoticed."""
        if "ApiKey" in self.fields and not KeyInput.is_showable(self["ApiKey"].data):
            self.add_error("ApiKey", "Enter the key again: it is never sent back to the browser.")


def show_problems(form: forms.BaseForm, error: Refused) -> None:
    """As `show_refusal`, also for a place within a field, such as `Utterances[3]`."""
    if not isinstance(error, Invalid):
        show_refusal(form, error)
        return
    for place, why in error.problems.items():
        if within := re.fullmatch(r"(\w+)\[(\d+)\]", place):
            place, why = within[1], f"entry {int(within[2]) + 1}: {why}"
        elif place.endswith(".ApiKey") and "ApiKey" in form.fields:
            place = "ApiKey"
        show_refusal(form, Invalid({place: f"{why[:1].upper()}{why[1:].rstrip('.')}."}))
