from django.urls import path

from accounts.access import Rule
from frontend.navigation import NavEntry
from frontend.views import Page


class ApiReference(Page):
    access = Rule.VIEW
    template_name = "api_reference.html"
    title = "API reference"


urlpatterns = [path("api/docs", ApiReference.as_view(), name="api-reference")]
navigation = [NavEntry("API reference", "api-reference", section="System", order=90, icon="code")]
