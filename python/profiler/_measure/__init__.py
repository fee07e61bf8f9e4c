"""Everything that starts a measurement."""
