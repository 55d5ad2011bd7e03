"""Django settings for pages: middleware, templates and static files."""

from importlib.metadata import distribution

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "frontend.middleware.StaticFiles",
    "frontend.middleware.ResponseHeaders",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    # Before the CSRF check, which reads the body: a stranger's upload is never parsed.
    "frontend.middleware.AccessRules",
    "frontend.middleware.InputLimits",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]
APPEND_SLASH = False
CSRF_FAILURE_VIEW = "frontend.errors.csrf_failure"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
# These two limit a form's typed fields. Files and API bodies have the limit in core/uploads.py.
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

FORM_RENDERER = "frontend.forms.Renderer"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": [
                "django.templatetags.static",
                "frontend.templatetags.components",
                "frontend.templatetags.figures",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [("plotly", str(distribution("plotly").locate_file("plotly/package_data")))]
# Files are served from the installed packages, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True
