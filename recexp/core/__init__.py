"""Errors, files, settings and text: what everything else stands on."""
