"""The perfloom command: one module for each subcommand."""
