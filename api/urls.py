from core.discovery import gather

app_name = "api"
urlpatterns = gather("api.endpoints", "urlpatterns")
