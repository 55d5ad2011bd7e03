from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpResponse

from accounts import keys
from accounts.access import Rule
from accounts.models import GatewayKey
from frontend.views import Action, FormPage


def _limit() -> forms.IntegerField:
    return forms.IntegerField(
        required=False, min_value=1, widget=forms.NumberInput({"placeholder": "No limit"})
    )


class KeySettingsForm(forms.Form):
    requests_per_minute = _limit()
    tokens_per_minute = _limit()
    local_only = forms.BooleanField(
        required=False, help_text="Its requests stay on local models, whatever they ask for."
    )


class NewKeyForm(KeySettingsForm):
    name = forms.CharField(
        max_length=100,
        help_text="Usage and budgets go by this name, so it cannot be changed later.",
        widget=forms.TextInput({"placeholder": "support-bot", "autofocus": True, "autocomplete": "off"}),
    )


class Keys(FormPage):
    access = Rule.MANAGE
    template_name = "team/keys.html"
    title = "Gateway keys"
    form_class = NewKeyForm

    def context(self) -> dict[str, Any]:
        revoked = "revoked" in self.request.GET
        return {"page": self.paged(keys.listed(revoked=revoked)), "revoked": revoked}

    def submit(self, form: NewKeyForm) -> HttpResponse:
        key, secret = keys.create_key(self.actor, **form.cleaned_data)
        return self.render(form=NewKeyForm(), created=key, secret=secret)


class EditKey(FormPage):
    access = Rule.MANAGE
    template_name = "team/key.html"
    form_class = KeySettingsForm

    @cached_property
    def key(self) -> GatewayKey:
        return keys.live_key(self.kwargs["id"])

    def context(self) -> dict[str, Any]:
        return {"key": self.key, "title": self.key.name}

    def form_arguments(self) -> dict[str, Any]:
        return {"initial": {name: getattr(self.key, name) for name in keys.SETTINGS}}

    def submit(self, form: KeySettingsForm) -> HttpResponse:
        keys.change_key(self.actor, self.key.pk, **form.cleaned_data)
        return self.redirect("keys", message=f"Saved “{self.key.name}”.")


class RevokeKey(Action):
    access = Rule.MANAGE

    def perform(self) -> HttpResponse:
        key = keys.revoke_key(self.actor, self.kwargs["id"])
        return self.redirect("keys", message=f"Revoked “{key.name}”.")
