from typing import Any

from django.urls import path
from django.utils import timezone

from accounts.keys import live_keys
from frontend.pages.configuration.base import ConfigPage, EntryForm, entry_urls
from frontend.pages.configuration.forms import SectionForm
from routing.budgets import WARNING_SHARE, standings
from routing.configuration import edits


def _key_names() -> list[str]:
    return list(live_keys().values_list("name", flat=True))


class Budgets(ConfigPage):
    template_name = "configuration/budgets.html"
    title = "Budgets"

    def context(self) -> dict[str, Any]:
        return {
            "standings": standings(self.config.budgets, timezone.now()),
            "keys": _key_names(),
            "warning_share": WARNING_SHARE,
        }


class BudgetForm(EntryForm):
    kind, list_name = edits.BUDGET, "budgets"

    def form(self, data: Any = None) -> SectionForm:
        form = super().form(data)
        form.fields["Name"].widget.attrs["list"] = "suggestions"
        return form

    def context(self) -> dict[str, Any]:
        if not self.member.can_manage:
            return super().context()
        names = {
            "Key": _key_names(),
            "Model": [model.name for model in self.config.models],
            "Connector": [connector.name for connector in self.config.connectors],
        }
        return super().context() | {"suggestions": names.items()}


urlpatterns = [path("budgets", Budgets.as_view(), name="budgets"), *entry_urls(BudgetForm, "budgets")]
