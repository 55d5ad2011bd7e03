"""The bases of every page. docs/portal-development.md has a sample."""

from typing import Any, cast

from django import forms
from django.contrib import messages
from django.core.exceptions import ObjectDoesNotExist
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render, resolve_url
from django.utils.http import url_has_allowed_host_and_scheme
from django.views import View
from django_htmx.http import HttpResponseClientRedirect

from accounts.access import Access
from accounts.audit import Actor
from accounts.models import Member
from core.errors import NotFound, Refused
from core.paging import Slice, slice_after
from frontend.errors import error_response
from frontend.forms import show_refusal


class PortalView(View):
    """A URL's arguments are in `self.kwargs`."""

    access: Access | None = None
    http_method_names = ["get", "head", "post"]

    @property
    def member(self) -> Member:
        return cast(Member, self.request.user)

    @property
    def actor(self) -> Actor:
        return Actor.of(self.member)

    @property
    def is_htmx(self) -> bool:
        headers = self.request.headers
        return "HX-Request" in headers and "HX-History-Restore-Request" not in headers

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            return super().dispatch(request, *args, **kwargs)
        except ObjectDoesNotExist:
            return error_response(request, 404, "There is nothing at this address.")
        except Refused as error:
            return error_response(request, error.status, str(error))

    def redirect(self, to: str, *args: Any, message: str = "", **kwargs: Any) -> HttpResponse:
        """Loads a whole page, by address or URL name, also in answer to htmx."""
        if message:
            messages.success(self.request, message)
        url = resolve_url(to, *args, **kwargs)
        return (
            HttpResponseClientRedirect(url)
            if self.is_htmx
            else HttpResponse(status=302, headers={"Location": url})
        )

    def back(self, message: str = "") -> HttpResponse:
        """To the page that the request came from, with its filters."""
        came_from = self.request.headers.get("Referer", "")
        is_ours = "/" in came_from and url_has_allowed_host_and_scheme(came_from, self.request.get_host())
        return self.redirect(came_from if is_ours else "/", message=message)


class Page(PortalView):
    template_name: str
    # Rendered in place of the page when htmx asks.
    fragment_name = ""
    title = ""

    def context(self) -> dict[str, Any]:
        return {}

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return self.render()

    def render(self, **extra: Any) -> HttpResponse:
        template = self.fragment_name if self.is_htmx and self.fragment_name else self.template_name
        context = self.context()
        return render(self.request, template, {"view": self, "title": self.title, **context, **extra})

    def paged(self, rows: QuerySet[Any], size: int = 50) -> Slice:
        """The rows at the URL's `cursor`. Show `{% pager page %}` below them."""
        return slice_after(rows, self.request.GET.get("cursor"), size)


class FormPage(Page):
    template_name = "form_page.html"
    form_class: type[forms.BaseForm]
    # These three are for the default template.
    intro = ""
    submit_label = "Save"
    cancel_url = ""

    def form_arguments(self) -> dict[str, Any]:
        """Passed to the form, as in `{"initial": ...}`."""
        return {}

    def form(self, data: Any = None) -> forms.BaseForm:
        return self.form_class(data=data, files=self.request.FILES or None, **self.form_arguments())

    def show_refusal(self, form: forms.BaseForm, error: Refused) -> None:
        show_refusal(form, error)

    def submit(self, form: Any) -> HttpResponse:
        """Calls the action with a valid form's data. What it refuses is shown on the form."""
        raise NotImplementedError

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return self.render(form=self.form())

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        form = self.form(request.POST)
        if form.is_valid():
            try:
                return self.submit(form)
            except NotFound:
                raise
            except Refused as error:
                self.show_refusal(form, error)
        return self.render(form=form)


class Action(PortalView):
    """What a button posts to. It goes back to the button's page, and says there how it went."""

    def perform(self) -> str | HttpResponse:
        """Returns the message to show, or a response of its own."""
        raise NotImplementedError

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            outcome = self.perform()
        except Refused as error:
            messages.error(request, str(error))
            return self.back()
        return self.back(outcome) if isinstance(outcome, str) else outcome
