"""Forms that hold a list of like rows, which grows without a script."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse

from core.errors import Invalid, Refused
from frontend.views import FormPage

_MOST_ROWS = 60


class RowsForm(forms.Form):
    """A row's fields are named as an action names their places, such as `rules[2].value`."""

    list_name: str
    # A row counts only if one of these is filled in.
    telling: tuple[str, ...]

    def __init__(self, rows: Sequence[Mapping[str, Any]], **options: Any) -> None:
        super().__init__(label_suffix="", **options)
        count = len(rows) or 1
        if self.is_bound:
            sent = (self._name(index, self.telling[0]) in self.data for index in range(_MOST_ROWS))
            count = sum(sent) + ("more" in self.data)
        self._parts, self._count = list(self.row_fields()), min(count, _MOST_ROWS)
        for index in range(self._count):
            for part, field in self.row_fields().items():
                field.initial = rows[index].get(part) if index < len(rows) else None
                self.fields[self._name(index, part)] = field

    def row_fields(self) -> dict[str, forms.Field]:
        raise NotImplementedError

    def rows(self) -> list[dict[str, forms.BoundField]]:
        return [{part: self[self._name(index, part)] for part in self._parts} for index in range(self._count)]

    def with_rows(self, action: Callable[[list[dict[str, Any]]], Any]) -> Any:
        """Calls `action` with the rows that are kept, and has its refusals point at their rows on the page."""
        rows = [{part: self.cleaned_data[field.name] for part, field in row.items()} for row in self.rows()]
        kept = [
            index
            for index, row in enumerate(rows)
            if not row.pop("remove", False) and any(row[part] for part in self.telling)
        ]
        try:
            return action([rows[index] for index in kept])
        except Invalid as error:
            moved = {
                re.sub(r"\[(\d+)\]", lambda found: f"[{kept[int(found[1])]}]", place): why
                for place, why in error.problems.items()
            }
            raise (Refused(moved[self.list_name]) if self.list_name in moved else Invalid(moved)) from None

    def _name(self, index: int, part: str) -> str:
        return f"{self.list_name}[{index}].{part}"


class RowsPage(FormPage):
    """A button named `more` shows the form again with one more row."""

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if "more" in request.POST:
            return self.render(form=self.form(request.POST))
        return super().post(request, **kwargs)
