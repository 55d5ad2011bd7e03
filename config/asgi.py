import os

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
django_application = get_asgi_application()

# These import models, which needs the set-up above.
from frontend import sockets  # noqa: E402
from frontend.body_limit import BodyLimit  # noqa: E402
from gateway.application import Gateway  # noqa: E402


def create_application() -> Gateway:
    portal = {"http": BodyLimit(django_application), "websocket": sockets.application}
    return Gateway(ProtocolTypeRouter(portal))


application = create_application()
