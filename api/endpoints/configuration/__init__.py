from api.endpoints.configuration import documents, entries, providers, secrets, state

urlpatterns = [
    pattern for module in (documents, entries, providers, secrets, state) for pattern in module.urlpatterns
]
