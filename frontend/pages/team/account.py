from typing import Any

from django import forms
from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse

from accounts.access import Rule
from accounts.passwords import change_password
from accounts.throttles import count_attempt
from frontend.views import FormPage


def _password(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, max_length=1000, widget=widget, help_text=help_text)


class NewPasswordForm(forms.Form):
    password = _password("New password", "new-password", "At least 10 characters.")
    password_again = _password("Repeat the password", "new-password")

    def clean_password_again(self) -> Any:
        if self.cleaned_data["password_again"] != self.data.get("password"):
            raise forms.ValidationError("The two passwords differ.")
        return self.cleaned_data["password_again"]


class ChangePasswordForm(NewPasswordForm):
    current_password = _password("Current password", "current-password")
    field_order = ["current_password"]


class Account(FormPage):
    access = Rule.VIEW
    template_name = "team/account.html"
    title = "Your account"
    form_class = ChangePasswordForm

    def submit(self, form: ChangePasswordForm) -> HttpResponse:
        count_attempt(self.request, "change_password")
        change_password(
            self.actor, self.member, form.cleaned_data["current_password"], form.cleaned_data["password"]
        )
        update_session_auth_hash(self.request, self.member)
        return self.redirect("account", message="Password changed. Your other sessions have ended.")
