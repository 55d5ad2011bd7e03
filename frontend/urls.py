from core.discovery import gather

urlpatterns = gather("frontend.pages", "urlpatterns")
