"""The pages that show and change the configuration."""

from frontend.navigation import NavEntry, OverviewCard
from frontend.pages.configuration import attention, budgets, catalog, history, routes, settings, setup

urlpatterns = [
    pattern
    for module in (budgets, catalog, history, routes, settings, setup)
    for pattern in module.urlpatterns
]
navigation = [
    NavEntry("Routes", "routes", section="Routing", order=10, icon="route"),
    NavEntry("Models", "models", section="Routing", order=20, icon="cube"),
    NavEntry("Budgets", "budgets", section="Routing", order=30, icon="wallet"),
    NavEntry("Settings", "settings", section="System", order=10, icon="settings"),
    NavEntry("Changes", "history", section="System", order=20, icon="clock", badge=history.draft_badge),
]
overview_cards = [OverviewCard(5, "configuration/attention.html", attention.card)]
