"""Everything under `api/agents`. Each module here lists its own `urlpatterns`."""

from core.discovery import gather

urlpatterns = gather(__name__, "urlpatterns")
