from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from accounts import members
from accounts.access import Rule
from accounts.models import Member, Role
from frontend.views import Action, FormPage, Page


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=Role.choices, initial=Role.READ_ONLY)
    is_reviewer = forms.BooleanField(
        label="Reviewer",
        required=False,
        help_text="Lets a read-only member read transcripts and write reviews. Owners and admins always can.",
    )


class InvitationForm(RoleForm):
    email = forms.EmailField(widget=forms.EmailInput({"autofocus": True, "autocomplete": "off"}))
    field_order = ["email"]


class Members(FormPage):
    access = Rule.OWN
    template_name = "team/members.html"
    title = "Members"
    form_class = InvitationForm

    def context(self) -> dict[str, Any]:
        rows = Member.objects.current().annotate(link_expires_at=Max("links__expires_at"))
        return {"page": self.paged(rows.order_by("email"), 100), "now": timezone.now()}

    def submit(self, form: InvitationForm) -> HttpResponse:
        link = members.invite(self.actor, **form.cleaned_data)
        return self.render(form=InvitationForm(), link=link, url=link.url(self.request))


class EditMember(FormPage):
    access = Rule.OWN
    template_name = "team/member.html"
    form_class = RoleForm

    @cached_property
    def subject(self) -> Member:
        return Member.objects.current().get(pk=self.kwargs["id"])

    def context(self) -> dict[str, Any]:
        return {"subject": self.subject, "title": self.subject.email}

    def form_arguments(self) -> dict[str, Any]:
        return {"initial": {"role": self.subject.role, "is_reviewer": self.subject.is_reviewer}}

    def submit(self, form: RoleForm) -> HttpResponse:
        changed = members.change_member(self.actor, self.subject.pk, **form.cleaned_data)
        stepped_down = changed == self.member and not changed.is_owner
        return self.redirect("/" if stepped_down else "members", message=f"Saved {changed.email}.")


class RenewLink(Page):
    access = Rule.OWN
    template_name = "team/member_link.html"
    title = "Sign-in link"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return self.redirect("member", kwargs["id"])

    def post(self, request: HttpRequest, id: int) -> HttpResponse:
        link = members.renew_link(self.actor, id)
        return self.render(link=link, url=link.url(request))


class RemoveMember(Action):
    access = Rule.OWN

    def perform(self) -> HttpResponse:
        removed = members.remove_member(self.actor, self.kwargs["id"])
        return self.redirect("members", message=f"Removed {removed.email}.")
