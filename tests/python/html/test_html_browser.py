"""The page in a real browser. Loading one takes seconds, so tests share them."""

import functools
import re

import builder.stacks
import numpy
import pytest
from browser import WIDE, Report, chromium
from builder.core import MS, flat_calls, write_marks, write_rows
from builder.ranks import write_exchange
from builder.stacks import Entry, Hit
from helpers import descendants, perfloom, python, wait_for
from html_helpers import page_of, record_ring

from profiler import load

HOSTILE = [
    "</script><img src=x onerror=alert(1)>",
    "<!--<script>",
    "<a href='x'><b>%{x}</b></a> ${title} $script &amp;",
]


def stacks(folder):
    """`read` fills the first 400 ms, and `solve` the next 600, two thirds of them in `dot`."""
    paths = ["main;read"] * 400 + ["main;solve;dot", "main;solve;dot", "main;solve"] * 200
    regions = [Entry("input", 0, 400), Entry("work", 400, 700), Entry("work", 701, 1000)]
    hits = [Hit(ms + 0.5, path) for ms, path in enumerate(paths)]
    return builder.stacks.write(folder / "run.loom", hits, regions=regions)


def deep(folder):
    path = ";".join(f"f{depth}" for depth in range(20))
    return builder.stacks.write(folder / "run.loom", [Hit(1, path), Hit(2, path)])


def wide(folder):
    events = ",".join(["task-clock"] * 130)
    options = ["-e", events, "-I", "20ms", "-o", folder / "run.loom"]
    assert perfloom("record", *options, "--", "sleep", "0.1").returncode == 0
    return folder / "run.loom"


def rows(folder):
    """A million in 10 s, of 10 events each. One at 7 s has 5,000, and 2 s to 3 s have no count."""
    times = 10_000 * numpy.arange(1, 1_000_001)
    is_off = (times > 2000 * MS) & (times <= 3000 * MS)
    gains = numpy.where(is_off, 0, 10)
    gains[700_000] = 5000
    options = {"waiting": numpy.cumsum(is_off) * 10_000, "name": HOSTILE[2], "has_calls": True}
    recording = write_rows(folder / "run.loom", times, numpy.cumsum(gains), **options)
    calls = flat_calls([1000 * MS, 5000 * MS], [4000 * MS, 6000 * MS], [0, 1])
    return write_marks(recording, ["first", HOSTILE[0]], [calls])


def hostile(folder):
    names = [*HOSTILE, "bell\x07\x1b[31m"]
    code = f"""
        import time
        from profiler import region
        def work():
            end = time.process_time() + 0.05
            while time.process_time() < end: sum(range(5000))
        for name in {names!r}:
            with region(name): work()
        exec(compile("work()", "/\\udcff<img src=x>.py", "exec"))
    """
    options = ["-g", "--calls", "-I", "5ms", "-o", folder / "<b>.loom"]
    assert perfloom("record", *options, "--", *python(code, HOSTILE[0], "\udcff")).returncode == 0
    return folder / "<b>.loom"


def ring(folder):
    return record_ring(folder, 3)


def thousand_ranks(folder):
    for rank in range(1000):
        entries = [Entry("solve", 0, 4 if rank == 777 else 2)]
        hits = [Hit(9 if rank == 777 else 4, "main")]
        builder.stacks.write_rank(folder / "run.loom", rank, 1000, hits, regions=entries)
        own = folder / "run.loom" / "launch-0" / f"rank-{rank}"
        write_exchange(own, rank, 1000, (8 if rank == 777 else 3) * MS)
    return folder / "run.loom"


def folded(folder):
    code = "def leaf(): pass\nfor _ in range(1234): leaf()"
    options = ["--calls", "--no-timeline", "-I", "60s", "-o", folder / "run.loom"]
    assert perfloom("record", *options, "--", *python(code)).returncode == 0
    return folder / "run.loom"


@pytest.fixture(scope="module", autouse=True)
def _nothing_is_left():
    """In place of the check after each test, which the one browser would not outlive."""
    yield
    wait_for(lambda: not descendants(), "the browser to exit")


@pytest.fixture(scope="module")
def loaded(_nothing_is_left, tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("home")) as browser:

        @functools.cache
        def load_once(make):
            recording = make(tmp_path_factory.mktemp(make.__name__))
            report = Report(browser, page_of(recording))
            report.recording = recording
            return report

        yield load_once


@pytest.fixture
def show(loaded):
    """show(stacks) is that recording's page, with nothing selected. It must commit no fault."""
    shown = []

    def open_page(make):
        shown.append(report := loaded(make))
        report.page.bring_to_front()
        report.page.eval_on_selector("#reset", "button => button.click()")
        return report

    yield open_page
    for report in shown:
        faults, report.faults[:] = [*report.faults], []
        assert not faults


def test_it_has_only_the_parts_of_the_recording_and_their_figures(show):
    report = show(stacks)
    parts = ["summary", "controls", "timeline", "flame", "events", "regions", "sampled"]
    assert report.sections() == parts
    assert "CPUs used 1.000 task-clock 1,000.50 ms" in report.text("#summary")
    assert report.frames() == {"all": 100, "main": 100, "solve": 60, "read": 40, "dot": 40}
    assert report.rows("regions") == [
        ["work", "2", "0.599000", "0.599000"],
        ["input", "1", "0.400000", "0.400000"],
    ]
    assert ["solve", "20.0%", "60.0%", "200", "app"] in report.rows("sampled")


def test_a_drag_zooms_and_all_follows_until_the_reset(show):
    report = show(stacks)
    report.drag(500, 800, "task-clock")
    report.wait_for("#span", "rounded outwards to 100 µs")
    assert report.axis() == pytest.approx([500, 800], abs=2)
    assert report.frames().keys() == {"all", "main", "solve", "dot"}
    assert [row[0] for row in report.rows("regions")] == ["work"]
    report.page.click("#reset")
    assert report.axis() == [0, 1000.5]
    assert "read" in report.frames()


def test_a_span_that_is_typed_has_exact_figures(show):
    report = show(stacks)
    report.select(300, 700)
    assert report.text("#flame h2 .scope") == "300.0 ms to 700.0 ms: 400 samples"
    assert report.frames() == {"all": 100, "main": 100, "solve": 75, "dot": 50, "read": 25}
    assert [row[:4] for row in report.rows("sampled")] == [
        ["dot", "50.0%", "50.0%", "200"],
        ["read", "25.0%", "25.0%", "100"],
        ["solve", "25.0%", "75.0%", "100"],
        ["main", "0.0%", "100.0%", "0"],
    ]
    assert report.rows("regions")[0] == ["work", "1", "0.300000", "0.300000"]
    # The only row lies across both edges.
    assert report.rows("events")[0][1::2] == ["0 ± 3,000,000,000", "1 G ± 5.1 G"]
    rates = "() => [0, 0.5, 301].map(doubt => doubtfulRate(1449, doubt))"
    assert report.page.evaluate(rates) == ["1.45 k", "1.45 k", "1.45 k ± 310"]


def test_a_click_selects_a_region_and_a_double_click_resets(show):
    report = show(stacks)
    assert report.hover(550, "Regions") == "work 300 ms from 400 ms, main thread"
    report.page.mouse.click(*report.point(550, "Regions"))
    report.wait_for("#span", "400.0 ms to 700.0 ms")
    report.page.mouse.dblclick(*report.point(550, "task-clock"))
    report.wait_for("#span", "Whole run")


def test_the_flame_graph_is_searched_and_zoomed(show):
    report = show(stacks)
    report.page.fill("#flame input", "O")
    assert (report.text("#found"), [*report.frames(".match")]) == (
        "60.0% matches",
        ["solve", "dot"],
    )
    report.page.click("#sampled td >> text=read")
    assert report.text("#found") == "40.0% matches"
    report.page.fill("#flame input", "(")
    assert report.text("#found") == "no match"
    report.page.fill("#flame input", "")
    report.page.click("#frames >> text=solve")
    assert report.frames() == {"all": 100, "main": 100, "solve": 100, "dot": 67}
    report.page.click("text=Show all")
    assert report.frames()["solve"] == 60


def test_a_table_sorts_both_ways(show):
    report = show(stacks)

    def after_click_on(title):
        report.page.click(f"#sampled th >> text={title}")
        return [row[0] for row in report.rows("sampled")]

    assert after_click_on("function") == ["dot", "main", "read", "solve"]
    assert after_click_on("function") == ["solve", "read", "main", "dot"]
    assert after_click_on("total")[:2] == ["main", "solve"]
    assert after_click_on("own")[2:] == ["solve", "main"]


def test_a_span_without_the_sorted_column_has_the_longest_first(show):
    report = show(hostile)

    def sorting():
        heading = report.page.locator("#regions th[aria-sort]")
        return heading.inner_text(), heading.get_attribute("aria-sort")

    def seconds():
        return [float(row[2]) for row in report.rows("regions")]

    for _ in range(2):
        report.page.click("#regions th:last-child button")
    chosen, end = sorting(), report.axis()[1]
    assert chosen[1] == "ascending"
    report.select(end / 100, end)
    assert sorting() == ("seconds", "descending")
    assert seconds() == sorted(seconds(), reverse=True)
    report.page.click("#reset")
    assert sorting() == chosen

    report.select(end / 100, end)
    report.page.click("#regions th >> text=seconds")
    assert sorting() == ("seconds", "ascending")
    assert seconds() == sorted(seconds())


def test_the_keyboard_is_enough(show):
    report = show(stacks)
    keys = report.page.keyboard
    report.page.focus("#tracks summary")
    for key in ("Tab", "+", "ArrowLeft"):
        keys.press(key)
    assert report.axis() == pytest.approx([125, 625], abs=1)
    for key in ("Escape", "Tab", "Tab", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
        keys.press(key)
    assert report.frames() == {"all": 100, "main": 100, "read": 100}
    keys.press("Escape")
    assert report.frames()["read"] == 40


def test_the_arrows_cross_the_callers_that_a_deep_zoom_leaves_out(show):
    report = show(deep)

    def after(key, times=1):
        for _ in range(times):
            report.page.keyboard.press(key)
        return report.page.evaluate("document.activeElement.ariaLabel").split(",")[0]

    report.page.focus("#flame-window button[tabindex='0']")
    assert after("ArrowDown", 20) == after("Enter") == "f19"
    assert [after("ArrowUp", 11), after("ArrowUp"), after("ArrowDown")] == ["f8", "all", "f8"]


def test_it_says_what_it_leaves_out_of_many_events(show):
    report = show(wide)
    assert "The table has 118 more events." in report.text("#summary")
    assert "perfloom report has 118 more metrics." in report.text("#summary")
    report.select(10, 50)
    report.page.fill("#events input", "#130")
    assert report.rows("events")[0][1] == "known only for the whole run"


def test_one_row_in_a_million_shows_and_what_was_not_counted_is_a_gap(show):
    report = show(rows)
    assert "estimated, counted 90.0% of the time" in report.text("#summary .notes")
    band, line = report.page.eval_on_selector("#plot", "plot => plot.data.slice(1)")
    peak = [x for x, y in zip(band["x"], band["y"], strict=True) if y == 5e8]
    assert peak == pytest.approx([7, 7], abs=0.03)
    gap = line["x"].index(None)
    assert [line["x"][gap - 1], line["x"][gap + 1]] == pytest.approx([2, 3], abs=0.03)
    assert report.page.locator("#plot .js-line").count() == 4
    assert report.hover(2.5, "%{x}") == f"{HOSTILE[2]} not counted here"
    assert f"{HOSTILE[2]} 1 M/s" in report.hover(5, "%{x}")

    report.select(4, 5)
    assert report.rows("events") == [[HOSTILE[2], "~1,000,000 ± 2", "~1 M"]]
    report.select(2.2, 2.8)
    assert report.rows("events") == [[HOSTILE[2], "no rows with a count", "-"]]


def test_calls_are_drawn_where_they_were(show):
    report = show(rows)
    assert [report.is_painted(time, "Calls") for time in (0.5, 3, 4.5, 5.5)] == [False, True] * 2
    report.select(3.5, 5.5)
    assert [report.is_painted(time, "Calls") for time in (3.9, 4.1, 5.1)] == [True, False, True]
    assert report.frames() == {"all": 100, "first": 50, HOSTILE[0]: 50}
    assert report.hover(5.2, "Calls").startswith(f"{HOSTILE[0]} 1 s from 5.00 s")


def test_names_stay_text_and_the_figures_are_those_of_the_text_report(show):
    report = show(hostile)
    regions = report.rows("regions")
    assert {row[0] for row in regions} == {*HOSTILE, "bell\\x07\\x1b[31m"}
    assert HOSTILE[0] in report.text("#summary .facts")
    assert "\\udcff" in report.text("#summary .facts")
    assert "<b>.loom" in report.text("#summary .facts")
    report.page.fill("#functions input", "<img")
    assert [row[-1] for row in report.rows("functions")] == ["\\udcff<img src=x>.py:1"]
    report.page.fill("#functions input", "")
    assert report.page.locator("img, a, b").count() == 0

    text = re.sub(" +", " ", perfloom("report", report.recording, "-n", "0").stdout)
    for name, calls, seconds, _, *counts in regions:
        assert " ".join([name, calls, seconds, *counts]) in text
    for name, *figures, source in report.rows("functions"):
        assert " ".join([*figures, name, source]).strip() in text
    for _, *figures in (row[:4] for row in report.rows("sampled")):
        assert " ".join(figures) in text


def test_the_figures_of_a_span_are_those_of_the_text_report_of_that_span(show):
    report = show(hostile)
    spans = list(load(report.recording).regions.spans())
    unit = {"s": 1, "ms": 1e-3}[report.text("label:has(#to)").split()[-1]]
    # Both edges cut a region, and the calls in it.
    report.select(*((span.begin + span.end) / 2 / unit for span in (spans[0], spans[2])))
    edges = re.sub("[ ,]", "", report.text("#span strong")).split("to")
    options = ["-n", "0", "--from", edges[0], "--to", edges[1]]
    text = re.sub(" +", " ", perfloom("report", report.recording, *options).stdout)

    def agrees(pattern, *figures):
        """The tracer's cost is clipped to whole nanoseconds, which may change the last digit."""
        numbers = [float(figure.replace(",", "")) for figure in figures]
        return any(
            [float(figure.replace(",", "")) for figure in found]
            == pytest.approx(numbers, rel=0, abs=1.5e-6)
            for found in re.findall(pattern, text, re.MULTILINE)
        )

    regions, functions, sampled = map(report.rows, ("regions", "functions", "sampled"))
    assert all([regions, functions, sampled])
    for name, calls, seconds, _ in regions:
        assert agrees(rf"^ ?{re.escape(name)} ([\d,]+) ([\d.]+)", calls, seconds), (name, text)
    for name, *figures, _ in functions:
        pattern = rf"^ ?([\d,]+) ([\d.]+) ([\d.]+) {re.escape(name)}"
        assert agrees(pattern, *figures), (name, figures, text)
    for _, *figures in (row[:4] for row in sampled):
        assert " ".join(figures) in text


def test_the_flame_graph_switches_between_samples_and_calls(show):
    report = show(hostile)
    assert "__main__:work" not in report.frames()
    report.page.click("text=Traced calls")
    assert "__main__:work" in report.frames()


def test_the_policy_refuses_what_is_not_in_the_file(show):
    report = show(hostile)
    script = """async () => {
        const script = document.createElement("script");
        script.textContent = "window.hasRun = true";
        document.head.append(script);
        return [await fetch("data:,").then(() => true, () => false), Boolean(window.hasRun)];
    }"""
    assert report.page.evaluate(script) == [False, False]
    wait_for(lambda: report.text("h1") and len(report.faults) >= 2, "the browser's complaints")
    assert all("Content Security Policy" in fault for fault in report.faults)
    report.faults.clear()


def test_it_is_dark_on_demand_and_fits_a_narrow_window(show):
    page = show(hostile).page
    colours = "() => [getComputedStyle(document.body).color, plot.layout.font.color]"
    light = page.evaluate(colours)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 400, "height": 800})
    wait_for(lambda: page.evaluate("() => plot.layout.width") < 400, "a narrow chart")
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 400
    assert not {*page.evaluate(colours)} & {*light}
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(WIDE)


def test_an_mpi_job_has_its_matrix_and_an_imbalance_that_follows_the_span(show):
    report = show(ring)
    assert report.sections() == ["summary", "controls", "timeline", "ranks", "events", "mpi"]
    matrix = report.page.eval_on_selector("#matrix-plot", "plot => plot.data[0].z")
    assert matrix == [[None, 5000, None], [None, None, 10_000], [15_000, None, None]]
    mpi = load(report.recording).mpi
    seconds = [*mpi.seconds.values()]
    assert f"Imbalance {max(seconds) * 3 / sum(seconds) - 1:.1%}" in report.text("#spread")
    (row,) = (row for row in report.rows("mpi") if row[0] == "MPI_Sendrecv")
    assert row[1:3] + row[-2:] == ["15", f"{mpi.calls[row[0]].seconds:.6f}", "30,000", "30,000"]
    report.page.locator("#matrix-plot .nsewdrag").hover(position={"x": 20, "y": 200}, force=True)
    report.wait_for("#tip", "rank 2 to rank 05 messages, 15,000 bytes")

    bars = "plot => plot.data[0].y"
    end = report.axis()[1]
    report.select(end / 1000, end)
    assert report.page.eval_on_selector("#imbalance-plot", bars) == pytest.approx(seconds)
    report.select(0, end / 1000)
    assert report.page.eval_on_selector("#imbalance-plot", bars) == [0, 0, 0]
    assert "whole run, whatever is selected" in report.text("#ranks")


def test_a_thousand_ranks_show_the_slow_one(show):
    report = show(thousand_ranks)
    assert "maximum 0.007000 on rank 777" in report.text("#spread")
    assert "A cell adds up 8 by 8 ranks" in report.text("#ranks")
    matrix = report.page.eval_on_selector("#matrix-plot", "plot => plot.data[0].z")
    assert (len(matrix), matrix[0][:3], matrix[-1][0]) == (125, [700, 100, None], 100)
    assert "MPI by rank" in report.text("#headings")
    assert report.rows("regions") == [["solve", "1,000", "2.002000", "2.002000", "99.8%", "777"]]
    assert "regions of 936 more threads are in the figures" in report.text("#timeline")


def test_call_trees_without_a_timeline_say_that_they_ignore_the_span(show):
    report = show(folded)
    assert "1 row," in report.text("#summary")
    report.page.click("[aria-label='Zoom in']")
    assert "whole run, whatever is selected" in report.text("#flame h2")
    assert ["__main__:leaf", "1,234"] in [row[:2] for row in report.rows("functions")]
    assert "Only call trees were kept" in report.text("#timeline")
