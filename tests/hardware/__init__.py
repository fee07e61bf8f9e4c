"""Tests that need a PMU. They run on a host that has one, and always in tests/guest."""
