"""The parts of `report` and `compare` that are loaded on demand."""
