"""Arguments, messages and exit statuses."""
