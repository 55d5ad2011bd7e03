"""The pages for those who are not signed in."""

from typing import Any

from allauth.account.adapter import get_adapter
from allauth.account.views import LoginView
from django import forms
from django.conf import settings
from django.contrib.auth import logout
from django.http import HttpResponse

from accounts import links, reset_mail
from accounts.access import Rule
from accounts.throttles import count_attempt
from core.errors import Refused
from frontend.pages.team.account import NewPasswordForm
from frontend.views import Action, FormPage


def _sso() -> str:
    return settings.OIDC_ISSUER and settings.OIDC_NAME


class SignIn(LoginView):
    access = Rule.PUBLIC
    http_method_names = ["get", "head", "post"]
    template_name = "team/sign_in.html"

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        form.fields["login"].widget.attrs.update(autofocus=True, placeholder="")
        form.fields["password"].widget.attrs.update(placeholder="")
        form.fields["password"].help_text = ""
        return form

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return {
            **super().get_context_data(**kwargs),
            "needs_first_owner": links.needs_first_owner(),
            "sso": _sso(),
        }


class SignOut(Action):
    access = Rule.VIEW

    def perform(self) -> HttpResponse:
        logout(self.request)
        return self.redirect("account_login")


class EmailForm(forms.Form):
    email = forms.EmailField(widget=forms.EmailInput({"autocomplete": "username", "autofocus": True}))


class ForgotPassword(FormPage):
    access = Rule.PUBLIC
    template_name = "team/forgot_password.html"
    title = "Reset your password"
    form_class = EmailForm

    def context(self) -> dict[str, Any]:
        return {"by_mail": reset_mail.is_available()}

    def submit(self, form: EmailForm) -> HttpResponse:
        if not reset_mail.is_available():
            raise Refused("This installation sends no email.")
        email = form.cleaned_data["email"]
        count_attempt(self.request, "reset_password", email.lower())
        reset_mail.request_reset(email)
        return self.redirect("account_login", message="If that address is a member's, a link is on its way.")


class WelcomeForm(NewPasswordForm, EmailForm):
    field_order = ["email"]

    def __init__(self, email: str | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if email:
            # It stays on the form so that a password manager knows whose password this is.
            self.fields["email"].disabled = True
            self.initial["email"] = email
        self.fields["password"].label = "Password"


class Welcome(FormPage):
    access = Rule.PUBLIC
    template_name = "team/welcome.html"
    form_class = WelcomeForm

    def form_arguments(self) -> dict[str, Any]:
        member = links.find(self.kwargs["secret"]).member
        return {"email": member.email if member else None}

    def context(self) -> dict[str, Any]:
        member = links.find(self.kwargs["secret"]).member
        return {
            "invited": member,
            "sso": _sso(),
            "title": "Choose a new password" if member and member.last_login else "Welcome",
        }

    def submit(self, form: WelcomeForm) -> HttpResponse:
        member = links.redeem(
            self.kwargs["secret"], form.cleaned_data["password"], form.cleaned_data["email"]
        )
        get_adapter().login(self.request, member)
        return self.redirect("/")
