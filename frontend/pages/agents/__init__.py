"""The pages of agents. Each module here lists its own `urlpatterns`, `tabs`, `panels` and so on."""

from core.discovery import gather

urlpatterns = gather(__name__, "urlpatterns")
navigation = gather(__name__, "navigation")
overview_cards = gather(__name__, "overview_cards")
