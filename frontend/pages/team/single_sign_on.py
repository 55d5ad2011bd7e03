"""The way to the OpenID Connect provider, and back."""

from allauth.account.utils import get_next_redirect_url
from allauth.socialaccount.adapter import get_adapter
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from accounts.access import Rule
from core.errors import NotFound, Refused
from frontend.views import PortalView


class _Step(PortalView):
    access = Rule.PUBLIC

    def step(self) -> HttpResponse:
        raise NotImplementedError

    def get(self, request: HttpRequest, **kwargs: str) -> HttpResponse:
        if not settings.OIDC_ISSUER:
            raise NotFound("This installation has no single sign-on.")
        try:
            try:
                return self.step()
            # The provider is out of reach, or its answer lacks what the standard requires.
            except (OSError, KeyError) as error:
                return get_adapter().on_authentication_error(request, None, exception=error)
        except Refused as error:
            messages.error(request, str(error))
            return self.redirect("account_login")


class Begin(_Step):
    """Reached by a link, since the content security policy lets no form lead to another site."""

    def step(self) -> HttpResponse:
        provider = get_adapter().get_provider(self.request, settings.OIDC_PROVIDER_ID)
        return provider.redirect(self.request, "login", next_url=get_next_redirect_url(self.request))


class Finish(_Step):
    def step(self) -> HttpResponse:
        from allauth.socialaccount.providers.openid_connect.views import callback

        return callback(self.request, settings.OIDC_PROVIDER_ID)
