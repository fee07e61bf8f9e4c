"""Events, totals and rows."""
