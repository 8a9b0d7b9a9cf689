"""From a spec to stored trials."""
