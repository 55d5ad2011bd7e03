"""Django settings for signing in."""

import os
from typing import Any
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from core.environment import read_host_url

AUTH_USER_MODEL = "accounts.Member"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"

ACCOUNT_ADAPTER = "accounts.adapter.Adapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None

# Sign-in throttles count here. At the default size, failures for other addresses would push a count out.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
        "OPTIONS": {"MAX_ENTRIES": 50_000},
    }
}

# Where members reach the portal, for links that leave it.
PUBLIC_URL = read_host_url("TURNOUT_PUBLIC_URL", "https", "http").rstrip("/")
ACCOUNT_DEFAULT_HTTP_PROTOCOL = urlsplit(PUBLIC_URL).scheme or "http"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

OIDC_ISSUER = read_host_url("TURNOUT_OIDC_ISSUER", "https", "http").rstrip("/")
OIDC_NAME = os.environ.get("TURNOUT_OIDC_NAME") or "single sign-on"
OIDC_PROVIDER_ID = "sso"
SOCIALACCOUNT_ADAPTER = "accounts.single_sign_on.Adapter"


def oidc_providers(issuer: str, client_id: str, secret: str) -> dict[str, Any]:
    options = {"server_url": issuer, "oauth_pkce_enabled": True, "scope": ["openid", "email"]}
    app = {"provider_id": OIDC_PROVIDER_ID, "client_id": client_id, "secret": secret, "settings": options}
    return {"openid_connect": {"APPS": [app]}}


if OIDC_ISSUER:
    # It is TLS that shows that an ID token comes from the provider.
    if OIDC_ISSUER.startswith("http:") and urlsplit(OIDC_ISSUER).hostname not in _LOOPBACK:
        raise ImproperlyConfigured("TURNOUT_OIDC_ISSUER must start with https://, unless it is on loopback.")
    if not os.environ.get("TURNOUT_OIDC_CLIENT_ID"):
        raise ImproperlyConfigured("TURNOUT_OIDC_ISSUER is set, but TURNOUT_OIDC_CLIENT_ID is not.")
    SOCIALACCOUNT_PROVIDERS = oidc_providers(
        OIDC_ISSUER, os.environ["TURNOUT_OIDC_CLIENT_ID"], os.environ.get("TURNOUT_OIDC_CLIENT_SECRET", "")
    )

_smtp = urlsplit(read_host_url("TURNOUT_SMTP_URL", "smtp", "smtps"))
EMAIL_HOST = _smtp.hostname or ""
EMAIL_USE_SSL = _smtp.scheme == "smtps"
EMAIL_USE_TLS = not EMAIL_USE_SSL and EMAIL_HOST not in _LOOPBACK
EMAIL_PORT = _smtp.port or (465 if EMAIL_USE_SSL else 587)
EMAIL_HOST_USER = unquote(_smtp.username or "")
EMAIL_HOST_PASSWORD = unquote(_smtp.password or "")
EMAIL_TIMEOUT = 30
DEFAULT_FROM_EMAIL = os.environ.get("TURNOUT_MAIL_FROM") or f"turnout@{urlsplit(PUBLIC_URL).hostname}"
