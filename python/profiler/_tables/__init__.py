"""Tables, each declared once, and a module for each way to render one.

A result gives each column's key and kind, with its values:

    calls = Table({
        Column("function", kinds.NAME): names,
        Column("calls", kinds.COUNT): array("q", ...),
        Column("seconds", kinds.SECONDS, title="total s"): Mapped(lambda ns: ns / 1e9, times),
        Column("cycles", kinds.VALUE, status="cycles.status"): cycles,
        Column("cycles.status", kinds.STATUS): lambda: look_up_statuses(),
    })

A small one may use `Table.of_rows`. A missing value is None. Each output then chooses its part:

    as_text.grid(calls.top(25, "seconds").select("calls", "seconds", "cycles", "function"))
    as_csv.text(calls), as_json.records(calls), as_pandas.frame(calls, ["function"])
    as_hdf5.write(file, "functions", calls)

A renderer goes by the kinds, and knows no column by name. Only `as_pandas` and `as_hdf5` use NumPy.
"""
