"""From stored trials to tables, statistics and figures."""
