"""Django settings for pages: middleware, templates and static files."""

MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware"]
STATIC_URL = "/static/"
