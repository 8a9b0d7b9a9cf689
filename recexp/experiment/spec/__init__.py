"""The YAML spec: read, overridden and checked."""
