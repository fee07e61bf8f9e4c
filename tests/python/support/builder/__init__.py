"""Builds made-up recordings, from docs/format.md and without the product's help.

`core` has the two writers, and makes rows and calls. `stacks` and `ranks` build on it.
"""
