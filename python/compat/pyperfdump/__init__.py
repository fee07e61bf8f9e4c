"""PyPerfDump's interface, on perfloom's counters."""
