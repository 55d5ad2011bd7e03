"""Django settings for signing in."""
