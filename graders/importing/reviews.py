"""Rows as reviews."""

from collections.abc import Sequence
from typing import Any

from core import tables
from core.errors import Invalid, Refused
from core.uploads import parse_json
from graders.importing.conversations import REFERENCES
from graders.importing.fields import Fields, as_text, listed
from graders.importing.records import Record
from graders.models import FAIL, PASS, Agent
from graders.reviews import IncomingReview

MOST_IN_A_ROW = 1000
_PARTS = ("verdict", "critique", "codes", "categories", "reviewer", "turns", "mappingModel", "blind")
_OTHER_NAMES = {"codes": ("openCodes", "tags")}


class ReviewRows:
    usual_ids = REFERENCES

    def __init__(self, agent: Agent, fields: Fields) -> None:
        self._fields = fields
        # Neither 1 nor yes is among these, since either could as well mark a fail as a pass.
        self._verdicts = {"pass": PASS, "passed": PASS, "fail": FAIL, "failed": FAIL}
        passes, fails = (
            {_spelling(one) for one in listed(fields.options[f"{v}_values"])} for v in (PASS, FAIL)
        )
        if both := passes & fails:
            raise Invalid({"fail_values": f'"{both.pop()}" cannot mean both pass and fail.'})
        self._verdicts |= dict.fromkeys(passes, PASS) | dict.fromkeys(fails, FAIL)
        if default := fields.options["default_verdict"].lower():
            if default not in (PASS, FAIL):
                raise Invalid({"default_verdict": "Write pass or fail."})
            self._verdicts[""] = default
        self._seen: dict[tuple[str, str, int | None], tuple[int, int]] = {}

    def csv_columns(self) -> Sequence[tables.Column]:
        verdict = [] if "" in self._verdicts else [self._fields.options["verdict"] or "verdict"]
        return [*self._fields.id_columns(*REFERENCES), *verdict]

    def parse(self, record: Record, external_id: str) -> list[IncomingReview]:
        spread = self._spread(record)
        if len(spread) > MOST_IN_A_ROW:
            raise Refused(f"A row may hold at most {MOST_IN_A_ROW:,} reviews.")
        reviews = [self._review(external_id, values) for values in spread]
        for review in reviews:
            self._check_not_repeated(review, record.line)
        return reviews

    def _spread(self, record: Record) -> list[dict[str, Any]]:
        """The values of each review that the row holds."""
        fields = self._fields
        values = {part: fields.get(record, part, part, *_OTHER_NAMES.get(part, ())) for part in _PARTS}
        if values["verdict"] is None and not fields.options["verdict"]:
            embedded = fields.at(record, "reviews")
            if isinstance(embedded, list) and all(isinstance(one, dict) for one in embedded):
                return embedded
        if values["verdict"] is None and "" not in self._verdicts:
            raise fields.missing(record, fields.options["verdict"] or "verdict", "verdict")
        if not isinstance(values["verdict"], list):
            return [values]
        count = len(values["verdict"])
        if not isinstance(values["reviewer"], list):
            name = as_text(values["reviewer"], "reviewer") or fields.options["default_reviewer"] or "reviewer"
            values["reviewer"] = [f"{name}-{number}" for number in range(1, count + 1)]
        for part, value in values.items():
            if not isinstance(value, list):
                values[part] = [value] * count
            elif len(value) != count:
                raise Invalid({part: f"There are {count} verdicts, but {len(value)} of these."})
        return [dict(zip(values, one, strict=True)) for one in zip(*values.values(), strict=True)]

    def _review(self, external_id: str, values: dict[str, Any]) -> IncomingReview:
        said = as_text(values.get("verdict"), "verdict")
        if _spelling(said) not in self._verdicts:
            why = f"{said[:40]!r} is neither pass nor fail. The pass and fail values can say what it means."
            raise Invalid({"verdict": why if said else "It is empty."})
        turns = as_text(values.get("turns"), "turns").removesuffix(".0")
        if turns and not (turns.isdecimal() and len(turns) < 10):
            raise Invalid({"turns": "This must be a whole number."})
        try:
            blind = tables.yes_no(values.get("blind")) is not False
        except ValueError as error:
            raise Invalid({"blind": f"{error}."}) from None
        critique, categories = values.get("critique"), values.get("categories")
        paragraphs = [
            as_text(one, "critique") for one in (critique if isinstance(critique, list) else [critique])
        ]
        return IncomingReview(
            external_id,
            self._verdicts[_spelling(said)],
            "\n\n".join(filter(None, paragraphs)),
            _items(values.get("codes"), "codes"),
            None if categories in (None, "") else _items(categories, "categories"),
            as_text(values.get("reviewer"), "reviewer") or self._fields.options["default_reviewer"],
            int(turns) if turns else None,
            as_text(values.get("mappingModel"), "mappingModel"),
            blind,
        )

    def _check_not_repeated(self, review: IncomingReview, line: int) -> None:
        """The second would silently replace the first."""
        place = review.external_id, review.reviewer, review.turns
        first_line, content = self._seen.setdefault(place, (line, hash(review)))
        if content != hash(review):
            raise Refused(
                f"Line {first_line} has another review of this conversation by the same reviewer. "
                "If two people wrote them, give each a reviewer's name."
            )


def _spelling(value: str) -> str:
    return " ".join(value.casefold().split()).removesuffix(".0")


def _items(value: Any, place: str) -> tuple[str, ...]:
    if not isinstance(value, list):
        text = as_text(value, place)
        if text == "[]" or text.startswith('["'):
            value = parse_json(text.encode())
        else:
            text = text.replace("\n", ";")
            value = text.split(";" if ";" in text else ",")
    return tuple(filter(None, (as_text(item, place) for item in value)))
