"""Models that predict from similar users or items."""
