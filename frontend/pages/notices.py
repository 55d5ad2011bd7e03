from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import path

from accounts import notifying
from accounts.access import Rule
from core import notices
from core.models import Webhook
from frontend.navigation import NavEntry, OverviewCard
from frontend.views import Action, FormPage, Page

SHOWN_ON_OVERVIEW = 4


class Notices(Page):
    access, template_name, title = Rule.VIEW, "notices/page.html", "Notices"

    def context(self) -> dict[str, Any]:
        dismissed = "dismissed" in self.request.GET
        page = self.paged(notices.listed(dismissed=dismissed))
        return {"page": page, "dismissed": dismissed, "webhook": Webhook.objects.first()}


class Dismiss(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        notifying.dismiss(self.actor, self.kwargs["id"], and_earlier="and_earlier" in self.request.POST)
        return ""


class WebhookForm(forms.Form):
    url = forms.CharField(
        label="Address",
        max_length=2000,
        widget=forms.URLInput({"autocomplete": "off"}),
        help_text="It is stored encrypted, and only its host is shown again.",
    )
    format = forms.ChoiceField(
        choices=Webhook.Format.choices, help_text="Choose Slack for an incoming webhook of Slack's."
    )


class SetWebhook(FormPage):
    access, title, form_class = Rule.MANAGE, "Webhook", WebhookForm
    intro = "Each new notice is posted to this address. A notice never quotes a prompt or a transcript."
    cancel_url = "/notices"

    def submit(self, form: WebhookForm) -> HttpResponse:
        notifying.set_webhook(self.actor, **form.cleaned_data, origin=self.request.build_absolute_uri("/"))
        return self.redirect("notices", message="Webhook saved.")


class RemoveWebhook(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        notifying.remove_webhook(self.actor)
        return "Webhook removed."


class TryWebhook(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        notifying.send_test(self.actor)
        return "A test notice is on its way."


def _open_count(request: HttpRequest) -> int:
    return notices.listed(dismissed=False).count()


def _card(request: HttpRequest) -> dict[str, Any] | None:
    newest = list(notices.listed(dismissed=False)[:SHOWN_ON_OVERVIEW])
    return {"notices": newest} if newest else None


urlpatterns = [
    path("notices", Notices.as_view(), name="notices"),
    path("notices/<int:id>/dismiss", Dismiss.as_view(), name="notice-dismiss"),
    path("notices/webhook", SetWebhook.as_view(), name="webhook"),
    path("notices/webhook/remove", RemoveWebhook.as_view(), name="webhook-remove"),
    path("notices/webhook/test", TryWebhook.as_view(), name="webhook-test"),
]
navigation = [NavEntry("Notices", "notices", section="", order=30, icon="bell", badge=_open_count)]
overview_cards = [OverviewCard(14, "notices/card.html", _card)]
