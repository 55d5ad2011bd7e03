"""What every section of the configuration document shares: naming, time spans and small field types."""

import re
from datetime import timedelta
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_pascal

from core.outbound import refuse_link_local

HIGHEST_TIER = 9
_TIME_SPAN = re.compile(r"(?:(\d{1,4})\.)?(\d{1,2}):([0-5]\d):([0-5]\d(?:\.\d{1,7})?)")


def _read_time_span(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    if not isinstance(value, str) or not (found := _TIME_SPAN.fullmatch(value.strip())):
        raise ValueError('write a time span as "00:30:00" (30 minutes) or "1.00:00:00" (a day)')
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


def write_time_span(span: timedelta) -> str:
    days = f"{span.days}." if span.days else ""
    fraction = f".{span.microseconds:06}".rstrip("0") if span.microseconds else ""
    return f"{days}{span.seconds // 3600:02}:{span.seconds // 60 % 60:02}:{span.seconds % 60:02}{fraction}"


def _check_name(name: str) -> str:
    # Names travel in reply headers, URL paths and callouts.
    if not re.fullmatch(r"\w[\w.:/@+ -]{0,99}", name):
        raise ValueError(
            "a name is 1 to 100 letters, digits, spaces or . : / @ + - _, and starts with a letter or digit"
        )
    if {".", ".."} & set(name.split("/")):
        raise ValueError("a name has no . or .. between its slashes, since a link cannot hold them")
    return name


def _check_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.port != 0
    except ValueError:
        is_whole = False
    if not (is_whole and parts.hostname and url.isprintable()) or " " in url:
        raise ValueError("write a full address, such as https://api.example.com/v1")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise ValueError("an address holds no sign-in, query or fragment; put a key in ApiKey")
    if call := re.search(r"/(chat/completions|v1/(messages|responses|embeddings))/?$", parts.path):
        raise ValueError(f"leave out /{call[1].removeprefix('v1/')}, which Turnout adds itself")
    refuse_link_local(parts.hostname)
    return url.rstrip("/")


Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]
Name = Annotated[Trimmed, AfterValidator(_check_name)]
Address = Annotated[Trimmed, AfterValidator(_check_address)]
Tag = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=50)]
Tier = Annotated[int, Field(ge=1, le=HIGHEST_TIER)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=10**9)]
Positive = Annotated[int, Field(ge=1, le=10**9)]
Days = Annotated[int, Field(ge=0, le=3650)]
TimeSpan = Annotated[
    timedelta,
    Field(gt=timedelta(0)),
    BeforeValidator(_read_time_span),
    PlainSerializer(write_time_span, when_used="json"),
    WithJsonSchema({"type": "string", "format": "time-span"}),
]


def choices_of(annotation: Any) -> list[str]:
    """The words that a field of this type accepts, if it is a choice."""
    if get_origin(annotation) is Literal:
        return [word for word in get_args(annotation) if isinstance(word, str)]
    return [word for inner in get_args(annotation) for word in choices_of(inner)]


@cache
def _spellings(section: type[BaseModel]) -> dict[str, tuple[str, dict[str, str]]]:
    return {
        name.replace("_", ""): (
            field.alias or name,
            {word.lower(): word for word in choices_of(field.annotation)},
        )
        for name, field in section.model_fields.items()
    }


class Section(BaseModel):
    """Attributes are snake_case and the document is PascalCase. Keys and choices are read in any case."""

    model_config = ConfigDict(
        alias_generator=to_pascal,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _accept_any_case(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        spellings, respelled = _spellings(cls), {}
        for key, value in data.items():
            alias, choices = spellings.get(str(key).replace("_", "").lower(), (key, {}))
            if alias in respelled:
                raise ValueError(f"{alias} is given twice")
            respelled[alias] = choices.get(value.lower(), value) if isinstance(value, str) else value
        return respelled
