from typing import Any

from allauth.account.views import LoginView
from django.contrib.auth import logout
from django.http import HttpResponse
from django.urls import path

from accounts.access import Rule
from frontend.views import Action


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


class SignOut(Action):
    access = Rule.VIEW

    def perform(self) -> HttpResponse:
        logout(self.request)
        return self.redirect("account_login")


urlpatterns = [
    path("sign-in", SignIn.as_view(), name="account_login"),
    path("sign-out", SignOut.as_view(), name="account_logout"),
]
