from django.urls import path

from frontend.navigation import NavEntry, OverviewCard
from frontend.pages.traffic import activity, cards, live, reliability, usage

urlpatterns = [
    path("activity", activity.ActivityLog.as_view(), name="activity"),
    path("activity/<str:id>", activity.ActivityEntry.as_view(), name="activity-entry"),
    path("activity/<str:id>/lift-marks", activity.LiftMarks.as_view(), name="activity-lift"),
    path("usage", usage.UsageReport.as_view(), name="usage"),
    path("reliability/reset", reliability.OfferAgain.as_view(), name="reliability-reset"),
]

websocket_urlpatterns = [path("ws/activity", live.LiveActivity.as_asgi(), name="activity-live")]

navigation = [
    NavEntry("Activity", "activity", section="", order=10, icon="activity"),
    NavEntry("Usage", "usage", section="", order=20, icon="chart"),
]

overview_cards = [
    OverviewCard(10, "traffic/summary_card.html", cards.summary),
    OverviewCard(90, "traffic/recent_card.html", cards.recent),
]
