"""What plot() draws."""

import sys

import matplotlib
import numpy
import pytest
from builder.core import MS
from builder.ranks import Rank
from builder.stacks import Entry, Hit, write
from made_up import MISSING, samples, with_unsupported_event
from matplotlib import pyplot
from streams import STARTED, records

from profiler import ArgumentError, ProfilerError, Repeats, load, profiler

NAN = numpy.nan


@pytest.fixture(autouse=True)
def _headless(monkeypatch):
    matplotlib.use("agg")
    yield
    pyplot.close("all")
    matplotlib.font_manager._get_font.cache_clear()  # It keeps the fonts' files open.


@pytest.fixture(scope="module")
def data(workload):
    return profiler(workload("pages", 5000), ["task-clock", "page-faults"]).run(0.001)


def points(axes, line=0):
    return [values.tolist() for values in axes.lines[line].get_xydata().T]


def near(values):
    return pytest.approx(values, nan_ok=True)


def titles(figure):
    return [axes.get_title("left").replace(" (user mode only)", "") for axes in figure.axes]


def legend(figure):
    return [text.get_text() for text in figure.axes[-1].get_legend().get_texts()]


def test_each_event_has_a_panel_whose_area_is_its_total(data):
    figure = data.plot()
    clock, faults = figure.axes
    assert titles(figure) == ["task-clock", "page-faults"]
    assert [clock.get_ylabel(), faults.get_ylabel()] == ["CPUs", "events/s"]
    assert clock.get_shared_x_axes().joined(clock, faults)
    assert faults.get_xlim() == near((0, data.seconds))
    for axes, total in (clock, data.totals["task-clock"] / 1e9), (faults, data[-1][1]):
        times, rates = points(axes)
        assert numpy.diff(times) @ rates[1:] == near(total)


@pytest.mark.parametrize(
    ("counts", "differences"), [([10, MISSING, 70, 70], False), ([10, MISSING, 60, 0], True)]
)
def test_what_was_not_counted_is_a_gap(counts, differences):
    data = samples([1, 2, 4, 5], counts, [0, 0.5, 1], differences)
    (axes,) = data.plot().axes
    assert points(axes) == [[0, 1, 1, 2, 2, 4, 4, 5], near([10, 10, NAN, NAN, 20, 20, 0, 0])]
    assert "estimated, counted 25.0% of the time" in axes.get_title("left")
    (axes,) = data.plot(cumulative=True).axes
    assert points(axes) == [[0, 1, 2, 4, 5], near([0, 10, NAN, 70, 70])]
    assert axes.get_ylabel() == "events"


def test_an_unsupported_event_says_so_and_shows_no_zero():
    figure = with_unsupported_event().plot()
    assert titles(figure)[1] == "minor-faults (unsupported)"
    assert numpy.isnan(points(figure.axes[1])[1]).all()
    assert not len(figure.axes[1].get_yticks())


def test_rows_that_were_rotated_away_make_no_spike():
    data = samples([100, 101, 102], [10**9, 10**9 + 5, 10**9 + 12])
    data._facts().progress["starts_late"] = 1
    assert points(data.plot().axes[0]) == [[100, 101, 101, 102], [5, 5, 7, 7]]


def test_many_rows_become_few_points_and_keep_their_extremes_and_gaps():
    counts = numpy.full(1_000_000, 10)
    counts[123_457], counts[333_331], counts[600_000:700_000] = 9000, 1, MISSING
    counts[700_000] = 10 * 100_001
    (axes,) = samples(numpy.arange(1, len(counts) + 1), counts, differences=True).plot().axes
    times, means = map(numpy.array, points(axes))
    band = numpy.concatenate([path.vertices for path in axes.collections[0].get_paths()])
    assert len(times) < 10_000
    assert (band[:, 1].min(), band[:, 1].max()) == (1, 9000)
    assert band[band[:, 1].argmax(), 0] == pytest.approx(123_457, abs=500)
    assert numpy.isnan(means[(times > 601_000) & (times < 699_000)]).all()
    assert means[(times > 701_000)] == near(10)


def test_chosen_events_and_metrics(data):
    assert titles(data.plot("page-faults")) == ["page-faults"]
    figure = data.plot(["page-faults"], metrics=True)
    assert titles(figure) == ["page-faults", "cpu-utilisation"]
    assert points(figure.axes[1])[1][::2] == near(data.row_metrics()["cpu-utilisation"].tolist())


def test_two_runs_can_share_given_axes():
    figure, axes = pyplot.subplots()
    assert samples([1], [0]).plot(ax=axes) is figure
    assert samples([2], [600]).plot(ax=figure.axes) is figure
    assert [points(axes, line)[1] for line in (0, 1)] == [[0, 0], [300, 300]]
    assert axes.get_ylim()[1] >= 300
    assert pyplot.get_fignums() == [figure.number]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"events": "faults"}, ArgumentError, "no event 'faults'. Choose from .*page-faults"),
        ({"metrics": ["ipc"]}, ArgumentError, "no metric 'ipc'. Choose from .*cpu-utilisation"),
        ({"events": []}, ArgumentError, "nothing to plot"),
        ({"events": 3}, TypeError, "a name or a list of names"),
        ({"ax": []}, ArgumentError, "0 axes, for 2 panels"),
        ({"ax": "left"}, TypeError, "matplotlib's Axes"),
    ],
)
def test_a_wrong_option_is_explained_and_leaves_no_figure(data, options, error, words):
    with pytest.raises(error, match=words):
        data.plot(**options)
    assert not pyplot.get_fignums()


def test_without_rows_or_matplotlib_the_error_has_the_remedy(data, monkeypatch):
    with pytest.raises(ArgumentError, match="no rows to plot"):
        samples([], []).plot()
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ProfilerError, match=r"pip install 'perfloom\[plot\]'"):
        data.plot()


def shaded(axes):
    return {
        shapes.get_gid(): [near(path.vertices[1:3, 0].tolist()) for path in shapes.get_paths()]
        for shapes in axes.collections
    }


def test_regions_are_shaded_and_their_names_stay_text(tmp_path):
    names = "_private", r"$\nonsense{$"
    entries = [Entry(names[0], 1, 9), Entry(names[1], 2, 3), Entry(names[1], 5, 7)]
    recording = load(write(tmp_path / "a.loom", [Hit(10, "main")], regions=entries))
    figure = recording.plot()
    figure.savefig(tmp_path / "a.png")
    assert legend(figure) == [*names]
    assert shaded(figure.axes[0]) == {
        names[0]: [[0.001, 0.009]],
        names[1]: [[0.002, 0.003], [0.005, 0.007]],
    }
    assert legend(recording.plot(regions=names[1])) == [names[1]]
    assert not shaded(recording.plot(regions=False).axes[0])


def test_very_many_entries_are_shaded_by_their_share_of_the_time(tmp_path):
    entries = [Entry("tick", ms, ms + 0.25) for ms in range(8000)]
    recording = load(write(tmp_path / "a.loom", [Hit(8000, "main")], regions=entries))
    (shapes,) = recording.plot().axes[0].collections
    assert len(shapes.get_paths()) < len(entries)
    assert shapes.get_facecolor()[:, 3] == pytest.approx(0.25, abs=0.03)


def test_only_the_longest_regions_are_shaded_and_the_title_says_so(tmp_path):
    entries = [Entry(f"r{n}", 10 * n, 11 * n) for n in range(1, 10)]
    figure = load(write(tmp_path / "a.loom", [Hit(100, "main")], regions=entries)).plot()
    assert legend(figure) == [f"r{n}" for n in range(9, 1, -1)]
    assert "8 of 9 regions" in figure.texts[0].get_text()


@pytest.mark.parametrize(("size", "named"), [(2, [0, 1]), (13, [0, 3, 6, 9, 12])])
def test_a_launch_has_a_line_for_each_rank_on_one_clock(tmp_path, size, named):
    for number in range(size):
        rank = Rank(number, size, offset=number * 5 * MS, faults=100 + number, clock=1)
        rank.write(tmp_path / "a.loom")
    figure = load(tmp_path / "a.loom").plot(cumulative=True)
    assert legend(figure) == [f"rank {number}" for number in named]
    for number in range(size):
        times, counts = points(figure.axes[0], number)
        assert (times[0], counts[-1]) == (near(0.005 * number), 100 + number)


def test_repeats_show_their_mean_in_a_band():
    runs = [samples([2, 4], [20, 40]), samples([2, 4, 6], [60, 120, 200])]
    with pytest.raises(ArgumentError, match="sample_period"):
        Repeats(runs).plot()
    for run in runs:
        run._facts().run["period_ns"] = 2 * 10**9
    figure = Repeats(runs).plot()
    (axes,) = figure.axes
    assert points(axes) == [[0, 2, 2, 4, 4, 6], [20, 20, 20, 20, 40, 40]]
    band = axes.collections[0].get_paths()[0].vertices
    assert {y for x, y in band if x == 0} == {10, 30}
    assert points(axes, 1)[0] == [4, 4]
    assert "mean of 2 runs" in figure.texts[0].get_text()


def test_a_rank_that_never_started_is_left_out(tmp_path):
    for number in (0, 1):
        Rank(number, 2).write(tmp_path / "a.loom")
    (part,) = tmp_path.glob("a.loom/*/rank-1/samples-*")
    stream = part.read_bytes()
    part.write_bytes(stream[: next(at for kind, at, _ in records(stream) if kind == STARTED)])
    recording = load(tmp_path / "a.loom")
    figure = recording.plot(cumulative=True)
    assert legend(figure) == ["rank 0"]
    assert figure.axes[0].get_xlim() == near((0, 0.101))
    assert "incomplete" in figure.texts[0].get_text()
    for tidy in False, True:
        assert len(recording.to_pandas(tidy=tidy)) == 11
