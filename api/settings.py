"""Django settings for the admin API."""
