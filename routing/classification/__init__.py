"""From a prompt's text to a decision. Nothing here needs Django, a database or a clock."""
