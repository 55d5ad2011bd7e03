"""Django settings for the admin API."""

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["api.authentication.Bearer", "api.authentication.Session"],
    "DEFAULT_PERMISSION_CLASSES": ["api.authentication.DeclaredRule"],
    "DEFAULT_PARSER_CLASSES": ["api.parsing.JsonParser", "rest_framework.parsers.MultiPartParser"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "api.parsing.JsonByDefault",
    "DEFAULT_RENDERER_CLASSES": ["api.rendering.JsonRenderer"],
    "DEFAULT_SCHEMA_CLASS": "api.schema.Schema",
    "EXCEPTION_HANDLER": "api.errors.respond",
    "COERCE_DECIMAL_TO_STRING": False,
    "NON_FIELD_ERRORS_KEY": "",
    "URL_FORMAT_OVERRIDE": None,
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Turnout admin API",
    "DESCRIPTION": (
        "Send an API token as `Authorization: Bearer TOKEN`, or use a signed-in session. "
        "A refusal is `{error, fields}`, where `fields` maps each faulty field's path to the cause."
    ),
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/",
    "COMPONENT_SPLIT_REQUEST": True,
    # Choices stay inline: as named components, every two fields called "state" would collide.
    "POSTPROCESSING_HOOKS": [],
}
