"""`{{ form }}` and `{{ form.name.as_field_group }}` render in the portal's style."""

from django import forms
from django.forms.renderers import DjangoTemplates
from django.template import loader

from core.errors import Invalid, Refused


class Renderer(DjangoTemplates):
    form_template_name = "components/form.html"
    field_template_name = "components/field.html"

    def get_template(self, template_name: str) -> object:  # type: ignore[override]
        """Django's widgets come from its own engine, and ours from the portal's, with its tags."""
        if template_name.startswith("django/"):
            return super().get_template(template_name)
        return loader.get_template(template_name)


def show_refusal(form: forms.BaseForm, error: Refused) -> None:
    """Puts each problem beside its field, or above the form if it has none."""
    problems = error.problems if isinstance(error, Invalid) else {"": str(error)}
    for place, why in problems.items():
        if place in form.fields:
            form.add_error(place, why)
        else:
            form.add_error(None, f"{place}: {why}" if place else why)
