from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpResponse

from accounts.access import Rule
from frontend.pages.agents.base import AgentView, Tab, agent_path
from frontend.views import FormPage
from graders.importing.fields import CONVERSATIONS, KINDS, options_for
from graders.importing.uploads import latest_import, start_import


class ImportForm(forms.Form):
    file = forms.FileField(help_text="Up to 200 MiB. The command turnout import takes a file of any size.")

    def __init__(self, kind: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        for option in options_for(kind):
            self.fields[option.name] = forms.CharField(required=False, help_text=option.help)

    def options(self) -> list[forms.BoundField]:
        return [field for field in self if field.name != "file"]

    def has_options(self) -> bool:
        return any(field.value() or field.errors for field in self.options())


class Import(AgentView, FormPage):
    access, title, template_name, form_class = Rule.MANAGE, "Import", "agents/import.html", ImportForm

    @cached_property
    def kind(self) -> str:
        return kind if (kind := self.request.GET.get("kind")) in KINDS else CONVERSATIONS

    @cached_property
    def job(self) -> Any:
        return latest_import(self.agent)

    def form_arguments(self) -> dict[str, Any]:
        # A second try at a file starts from the fields of the first.
        is_repeat = self.job and self.job.arguments["kind"] == self.kind
        return {"kind": self.kind, "initial": self.job.arguments["options"] if is_repeat else {}}

    def context(self) -> dict[str, Any]:
        return {"kinds": KINDS, "job": self.job, "report": self.job and self.job.result}

    def submit(self, form: ImportForm) -> HttpResponse:
        options = dict(form.cleaned_data)
        start_import(self.actor, self.agent, self.kind, options.pop("file"), options)
        return self.redirect(self.request.get_full_path())


urlpatterns = [agent_path("import", Import, "agent-import")]
tabs = [Tab("Import", "agent-import", 80)]
