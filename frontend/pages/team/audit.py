import json
from typing import Any

from accounts import audit
from accounts.access import Rule
from frontend.views import Page

# Captured traffic writes these by the thousand.
_ARRIVALS = ("conversation.import", "outcome.report")


class AuditLog(Page):
    access = Rule.MANAGE
    template_name = "team/audit.html"
    title = "Audit log"

    def context(self) -> dict[str, Any]:
        filters = {name: self.request.GET.get(name, "").strip() for name in ("actor", "action", "target")}
        entries, hides_arrivals = audit.entries(**filters), "hide_arrivals" in self.request.GET
        if hides_arrivals:
            entries = entries.exclude(action__in=_ARRIVALS)
        page = self.paged(entries)
        return {
            "page": page,
            "rows": [(entry, _in_words(entry.detail)) for entry in page.rows],
            "filters": filters,
            "hides_arrivals": hides_arrivals,
            "filtered": hides_arrivals or any(filters.values()),
            "actors": audit.values_of("actor"),
            "actions": audit.values_of("action"),
        }


def _in_words(detail: dict[str, Any]) -> str:
    return " · ".join(
        f"{name.replace('_', ' ')}: {_plain(value)}" for name, value in detail.items() if value != ""
    )


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "none"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
