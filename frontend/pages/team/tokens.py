from typing import Any

from django import forms
from django.http import HttpResponse

from accounts import tokens
from accounts.access import Rule
from frontend.views import Action, FormPage


class TokenForm(forms.Form):
    name = forms.CharField(
        max_length=100,
        help_text="The audit log shows this name beside what the token does.",
        widget=forms.TextInput({"placeholder": "nightly-export", "autofocus": True, "autocomplete": "off"}),
    )


class Tokens(FormPage):
    access = Rule.VIEW
    template_name = "team/tokens.html"
    title = "API tokens"
    form_class = TokenForm

    def context(self) -> dict[str, Any]:
        return {"page": self.paged(tokens.visible_to(self.member))}

    def submit(self, form: TokenForm) -> HttpResponse:
        token, secret = tokens.create_token(self.actor, self.member, form.cleaned_data["name"])
        return self.render(form=TokenForm(), created=token, secret=secret)


class RevokeToken(Action):
    access = Rule.VIEW

    def perform(self) -> str:
        return f"Revoked “{tokens.revoke_token(self.actor, self.member, self.kwargs['id']).name}”."
