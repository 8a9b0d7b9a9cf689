"""Tasks, metrics, choosing on validation, and paired tests."""
