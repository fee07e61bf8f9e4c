"""The perfloom command."""
