"""The parts of `perfloom top`."""
