"""Other formats. Each is loaded on demand."""
