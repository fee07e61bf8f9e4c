"""Results as matplotlib figures. See docs/notebooks.md."""
