"""What `perfloom report` says about sampled stacks, on made-up recordings."""

from array import array

import pytest
from builder.core import MS
from builder.stacks import KERNEL, Entry, Frame, Hit, Task, write, write_rank
from helpers import output_of, python, unwrapped

from profiler import ProfilerWarning, load
from profiler._cli.main import main
from profiler._counters.sparklines import sparklines
from profiler._stacks import hotspots_text

WORKER = Task(tid=101, name="worker")
LEAF = Frame("leaf", file="/src/app.c", line=10, at=12)
SMALL = Frame("small", file="/src/app.h", line=3, at=4, inlined=True)
FAULT = Frame("fault", "[kernel]", code=KERNEL)
HITS = [
    *(Hit(ms, ["start", "main", "heavy", LEAF]) for ms in range(120)),
    *(Hit(ms, ["start", "main", "light", LEAF._replace(at=15)]) for ms in range(120, 160)),
    *(Hit(ms, ["run", LEAF, SMALL], task=WORKER) for ms in range(160, 190)),
    *(Hit(ms, ["run", FAULT], task=WORKER) for ms in range(190, 200)),
]
VECTOR = "std::vector<std::pair<std::basic_string<char, std::char_traits<char> >, int> >"
LONG = f"solver::Grid<{VECTOR}, {VECTOR}>::operator<<({', '.join([VECTOR + ' const&'] * 4)}) const"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.loom"


@pytest.fixture
def report(path, capfd, monkeypatch):
    """Returns the lines, or for a failure the message."""

    def run(*arguments, columns=100, fails=False):
        monkeypatch.setenv("COLUMNS", str(columns))
        try:
            status = main(["report", str(path), *arguments])
        except SystemExit as refusal:
            status = refusal.code
        out, err = capfd.readouterr()
        assert (status, out if fails else err) == (125 * fails, "")
        return unwrapped(err) if fails else out.splitlines()

    return run


def after(lines, start):
    first = next(index for index, line in enumerate(lines) if line.startswith(start))
    return lines[first:]


def test_the_hottest_functions_and_their_callers(path, report):
    write(path, HITS)
    assert after(report("-n", "3"), "Stacks") == [
        "Stacks: 200 samples of cpu-clock at 1,000 Hz, for 200 ms",
        "",
        "   own   total  samples  function         module    source",
        " 80.0%   95.0%      160  leaf             app       app.c:10",
        " 15.0%   15.0%       30  small [inlined]  app       app.h:3",
        "  5.0%    5.0%       10  fault            [kernel]",
        "... and 5 more functions",
        "",
        "Callers of the hottest",
        " 95.0%  leaf",
        "   60.0%  < heavy < main < start",
        "   20.0%  < light < main < start",
        "   15.0%  < run",
        " 15.0%  small",
        "   15.0%  < leaf < run",
        "  5.0%  fault",
        "    5.0%  < run",
    ]
    by_total = after(report("--sort", "total", "--no-inline"), "   own")[1:4]
    assert [line.split()[:4] for line in by_total] == [
        ["95.0%", "95.0%", "190", "leaf"],
        ["0.0%", "80.0%", "0", "main"],
        ["0.0%", "80.0%", "0", "start"],
    ]


def test_one_functions_paths_and_lines(path, report):
    more = [Hit(200, ["start", "other", "heavy", LEAF], 49 * MS), Hit(201, ["rare", LEAF])]
    write(path, HITS + more)
    assert after(report("--callers", "LEA"), "leaf") == [
        "leaf",
        "  /bin/app, /src/app.c:10",
        "  own 84.0% (162 samples), total 96.0% (192 samples)",
        "",
        "Callers",
        "   67.6%  < heavy",
        "   48.0%    < main < start",
        "   19.6%    < other < start",
        "   16.0%  < light < main < start",
        "   12.0%  < run",
        "    0.4%  (others)",
        "",
        "Callees",
        "   12.0%  small",
        "",
        "Hottest lines",
        "   68.0%  app.c:12",
        "   16.0%  app.c:15",
    ]
    assert "    0.4%  < rare" in report("--callers", "leaf", "-n", "0")


def test_a_narrow_table_gives_the_room_to_the_names(path, report):
    lock = Frame("pthread_mutex_lock_full", "/lib/libc.so.6", "pthread_mutex_lock.c", 76, 0, True)
    sort = Frame("sort", "/lib/_multiarray_umath.cpython-311-x86_64-linux-gnu.so")
    driver = Frame("ext4_read", "[ext4]", code=KERNEL)
    write(path, [Hit(1, [lock], 3), Hit(2, [sort], 2), Hit(3, [driver], 1)])
    assert [line[25:] for line in after(report(columns=80), "   own")[:4]] == [
        "function                        source or module",
        "pthread_...lock_full [inlined]  pthread_mutex_lock.c:76",
        "sort                            _multiarray_umath.so",
        "ext4_read [kernel]              [ext4]",
    ]


def test_a_path_shows_whether_it_has_reached_the_start(path, report):
    deep = [Hit(1, [*(f"f{n}" for n in range(12, 0, -1)), "leaf"], 40), Hit(2, "leaf", 20)]
    write(path, [*deep, *(Hit(3, f"c{n};common;leaf", 1) for n in range(40))])
    assert after(report(), "Callers")[1:] == [
        "100.0%  leaf",
        "   40.0%  < common < ...",
        "   40.0%  < f1 < f2 < f3 < f4 < f5 < f6 < f7 < f8 < ...",
        "   20.0%  (none)",
    ]


def test_a_cpp_function_is_found_by_its_bare_name(path, report):
    names = ["ns::Grid<int, long>::step(double) const", "ns::stepper(int)"]
    write(path, [Hit(1, [name]) for name in names])
    for given in "step", "Grid::step", "ns::Grid<int, long>::step":
        assert [line for line in report("--callers", given) if "ns::" in line] == names[:1]
    assert [line for line in report("--callers", "ste") if "ns::" in line] == names


def test_splitting_and_selecting(path, report):
    write(path, HITS, regions=[Entry("setup", 0, 50), Entry("solve", 100, 170)], scope="thread")
    for arguments, titles in [
        ("--by Threads", ["thread 100 (app): 80.0%, 160", "thread 101 (worker): 20.0%, 40"]),
        ("--by process", ["process 100 (app): 100.0%, 200"]),
        ("--by region", ["region solve: 30.0%, 60", "region setup: 25.0%, 50"]),
        ("--by 0.15", ["0 to 0.15 s: 75.0%, 150", "0.15 to 0.3 s: 25.0%, 50"]),
        (
            "--by 30ms --from .11 --to 150ms",
            ["0.11 to 0.14 s: 75.0%, 30", "0.14 to 0.15 s: 25.0%, 10"],
        ),
        ("--by time", [f"{n / 50:g} to {(n + 1) / 50:g} s: 10.0%, 20" for n in range(10)]),
        ("--by thread --region solve", ["thread 100 (app): 100.0%, 60"]),
    ]:
        lines = report(*arguments.split())
        assert [x.removesuffix(" samples") for x in lines if x.endswith(" samples")] == titles
    title, _, _, first, *_ = after(report("--thread", "worker", "--to", "0.18s"), "Stacks")
    assert title == (
        "Stacks, thread worker, up to 0.18 s: 20 samples of cpu-clock at 1,000 Hz, for 20 ms: "
        "10.0% of all"
    )
    assert first.split()[:4] == ["100.0%", "100.0%", "20", "small"]


def test_a_function_of_many_threads_is_laid_out_once(path, report, monkeypatch):
    write(path, [Hit(n, ["main", LEAF], task=Task(100, 100 + n)) for n in range(40)])
    fitted = []
    monkeypatch.setattr(hotspots_text, "fit", lambda name, width: fitted.append(name) or name)
    lines = report("--by", "thread", "-n", "0")
    assert sum("leaf" in line for line in lines) == 40
    assert sorted(fitted) == ["leaf", "main"]


def test_ranks_with_the_same_ids_stay_apart(path, report):
    write_rank(path, 0, 2, HITS[:150], tally={"lost": 20, "notes": ["Same."]})
    write_rank(
        path, 1, 2, HITS[:50], tally={"lost": 30, "notes": ["Same."]}, settings={"event": "x"}
    )
    assert "rank 1: 25.0%, 50 samples" in report("--by", "rank")
    assert "thread 100 (app) of rank 0: 75.0%, 150 samples" in report("--by", "thread")
    assert after(report("--rank", "1"), "Stacks")[0].startswith("Stacks: 50 samples of x")
    text = unwrapped("\n".join(report()))
    for said in "50 stack samples (20.0%)", "different events (cpu-clock, x)", "Same.":
        assert text.count(said) == 1


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"settings": {"unwinding": 0}}, "--by thread", "perfloom record -g"),
        ({}, "--by region", "has no regions"),
        ({"regions": [Entry("a", 1, 2)], "folded": True}, "--region a", "without --no-timeline"),
        ({}, "--thread 7", "Choose from 100 (app), 101 (worker)."),
        ({}, "--callers haevy", "Did you mean heavy?"),
        ({}, "--by colour", "none of thread, process, rank, region, time"),
        ({}, "--by 0", "no duration"),
        ({}, "--by 1us", "199,001 spans"),
        ({}, "--from 2 --to 1", "before it starts"),
    ],
)
def test_what_cannot_be_answered_is_said(path, report, options, arguments, message):
    write(path, HITS, **options)
    assert message in report(*arguments.split(), fails=True)


@pytest.mark.parametrize("columns", [80, 100])
def test_long_names_fit_and_keep_what_matters(path, report, columns):
    long = Frame(LONG, f"/lib/lib{'x' * 60}.so", f"/src/{'y' * 60}.cpp", 1234, 1240)
    callers = [long._replace(name=f"caller{n}{LONG}", inlined=True) for n in range(20)]
    write(path, [Hit(n, [*callers[n % 3 :], long]) for n in range(100)])
    for arguments in [], ["--by", "thread"], ["--callers", LONG]:
        assert max(map(len, after(report(*arguments, columns=columns), "Stacks"))) <= columns
    row = after(report(columns=columns), "   own")[1]
    assert "<<(...) const" in row
    assert row.endswith("yyy...:1234")
    assert LONG in unwrapped("\n".join(report("--callers", LONG, columns=columns)))


def test_names_stay_text(path, report):
    odd = "a\x1b[2J\n\udcff"
    task = Task(name=odd, process_name=odd)
    hits = [Hit(1, [Frame(odd, odd), Frame(odd, f"/{odd}", odd, 1, 2)], task=task)]
    write(path, hits, regions=[Entry(odd, 0, 2)], settings={"event": odd, "unit": odd})
    texts = [report("--thread", "x", fails=True), *repr(load(path).stacks).splitlines()]
    for arguments in ["--region", odd], ["--callers", odd], ["--by", "thread"], ["--by", "region"]:
        texts += report(*arguments)
    assert all(text.isprintable() and not text.startswith(r"\udcff") for text in texts)
    assert sum(r"a\x1b[2J\n" in text for text in texts) > 10


@pytest.mark.parametrize(
    ("settings", "tally", "said", "unsaid"),
    [
        ({}, {"lost": 50}, ["50 stack samples (20.0%)", "-F", "--stack-size", "ulimit -l"], []),
        ({"unwinding": 2, "period": 9}, {"lost": 1}, ["--stack-period"], ["-F", "--stack-size"]),
        ({}, {"lost": 200, "count": 400 * MS}, ["got lost"], ["stand for"]),
        ({}, {"throttled": 3}, ["throttled the sampling of stacks 3 times", "Lower -F"], []),
        ({}, {"cut": 10}, ["5.0% of the stacks", "unwind information"], ["--stack-size"]),
        ({}, {"cut": 10, "too_deep": 10}, ["16,384 bytes", "up to 60K"], ["unwind information"]),
        ({}, {"cut": 10, "too_deep": 4}, ["4 of these 10", "60K", "unwind information"], []),
        ({"bytes": 61440}, {"cut": 9, "too_deep": 9}, ["--call-graph fp"], ["--stack-size"]),
        ({"unwinding": 2}, {"cut": 3}, ["--call-graph dwarf", "-fno-omit-frame-pointer"], []),
        ({"modes": 1}, {}, ["user mode only", "perf_event_paranoid"], ["stand for"]),
        (
            {"modes": 1},
            {"count": 400 * MS},
            ["only 50% of cpu-clock (400 ms)", "is the kernel"],
            [],
        ),
        ({}, {"count": 400 * MS}, ["threads that ended within a period"], ["kernel's"]),
        ({}, {"running_ns": 1, "lost_ns": 3}, ["take turns", "25.0% of the time"], []),
        ({}, {"samples": 20}, ["only 20 stack samples", "raise -F"], []),
        ({"most_frequency": 1000}, {"samples": 20}, ["only 20", "for longer."], ["-F"]),
        ({"period": 10_000}, {"samples": 20}, ["only 20"], ["--stack-period"]),
        ({"period": 1, "unit": None}, {"samples": 20}, ["only 20"], ["--stack-period"]),
        ({}, {"samples": 20, "lost": 9}, ["only 20", "Lower -F"], ["raise -F"]),
        ({"most_frequency": 1000}, {"count": 400 * MS}, ["within a period."], ["-F"]),
        ({"frequency": 1}, {"throttled": 3}, ["throttled"], ["-F"]),
        ({"bytes": 256, "most_ring_bytes": 1 << 20}, {"lost": 5}, ["-F"], ["-size", "ulimit"]),
        ({"ring_bytes": 128 << 10}, {"cut": 9, "too_deep": 9}, ["up to 32K"], []),
        ({"ring_bytes": 64 << 10}, {"cut": 9, "too_deep": 9}, ["fp"], ["--stack-size"]),
        ({"modes": 1, "event": "cpu-clock:u"}, {}, ["user mode only"], ["paranoid"]),
        ({"event": "cs", "unit": None}, {}, ["number of context switches"], []),
        ({}, {"notes": ["No symbols in x."]}, ["No symbols in x."], []),
    ],
)
def test_what_is_missing_is_told_everywhere(path, report, settings, tally, said, unsaid):
    recording = load(write(path, HITS, settings=settings, tally=tally))
    assert recording.complete
    reports = ("\n".join(report(*arguments)) for arguments in ([], ["--by", "thread"]))
    for text in map(unwrapped, [*reports, *map(repr, [recording, recording.stacks])]):
        assert all(part in text for part in said)
        assert text.count(said[0]) == 1
        assert not any(part in text for part in unsaid)


def test_nothing_is_said_when_little_is_wrong(path):
    stacks = load(write(path, HITS, tally={"cut": 2, "count": 215 * MS})).stacks
    assert len(repr(stacks).splitlines()) == 3 + len(stacks)


def test_rotation_is_told(path, report):
    write(path, HITS, rotated=True, tally={"samples": 900})
    text = unwrapped("\n".join(report()))
    assert "Of all 900," in text
    assert "Stacks: 200 samples" in text


def test_a_failure_makes_the_recording_incomplete(path, report, tmp_path):
    write_rank(path, 0, 2, HITS)
    write_rank(path, 1, 2, HITS, tally={"failure": "Out of memory."})
    problem = "The sampling of stacks ended early. Out of memory."
    with pytest.warns(ProfilerWarning, match=problem):
        launch = load(path)
    assert (launch.complete, launch.problems) == (False, [f"Rank 1: {problem}"])
    assert [own.complete for own in launch.ranks.values()] == [True, False]
    for lines in report(), report("--by", "rank"), report("--rank", "1"):
        assert "incomplete" in lines[0]
        assert sum(problem in line for line in lines) == 1
    with pytest.warns(ProfilerWarning, match=problem):
        assert load(launch.ranks[1].samples.save(tmp_path / "saved")).problems == [problem]


@pytest.mark.parametrize(
    ("counts", "bars"),
    [
        ([800, 0, 400, 100], "@" * 5 + " " * 5 + "=" * 5 + "." * 5),
        ([800, -(2**63), 400, 0], "@" * 5 + ":" * 5 + "?" + ":" * 4 + " " * 5),
    ],
)
def test_the_timeline_spreads_each_count_since_the_last_one(path, counts, bars):
    data = load(write(path, [])).samples
    data._columns.times = array("d", [5, 10, 15, 20])
    data._columns.counts = [array("q", counts)]
    assert sparklines(data, 0, "ascii")[0] == f"  task-clock  {bars}".rstrip()


def test_a_report_needs_no_numpy(path):
    code = """
        import sys
        from profiler import profiler
        from profiler._cli.main import main
        profiler(["sleep", "0.02"], ["task-clock"]).run(0.001).save(sys.argv[1])
        print(main(["report", sys.argv[1]]), "numpy" in sys.modules)
    """
    assert output_of(python(code, path)).endswith("\n0 False\n")


def test_a_span_past_the_end_says_so(path, report):
    write(path, HITS)
    said = "Nothing is selected: the recording ends at 0.2 s. Give an earlier --from."
    assert said in report("--from", "100")
    assert not [line for line in report("--from", "100ms") if "earlier --from" in line]
