"""The arithmetic of sampled stacks, on made-up recordings."""

import pickle
import random
from collections import Counter
from itertools import pairwise

import pytest
from builder.core import MS, START_NS
from builder.stacks import KERNEL, Entry, Frame, Hit, Task, write, write_rank
from helpers import output_of, python
from streams import END, records

import profiler
from profiler import ArgumentError, ProfilerWarning, RecordingError, load

MAIN, WORKER, CHILD = Task(), Task(tid=101, name="worker"), Task(200, 200, "child", "child")
TASKS = [
    Hit(1, "main;a", 1),
    Hit(2, "run;b", 2, WORKER),
    Hit(3, "main;c", 4, CHILD),
    Hit(4, "main;d", 8),
    Hit(5, "run;e", 16, WORKER),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.loom"


def leaves(stacks):
    return "".join(sorted(name for name, function in stacks.items() if function.own_samples))


def test_shares_are_by_weight(path):
    hits = [Hit(1, "main;heavy;leaf", 6), Hit(2, "main;light;leaf", 1), Hit(3, "main;light", 1)]
    stacks = load(write(path, hits)).stacks
    assert (stacks.event, stacks.samples, stacks.weight) == ("cpu-clock", 3, 8)
    assert [(n, f.own, f.total, f.own_samples, f.total_samples) for n, f in stacks.items()] == [
        ("leaf", 7 / 8, 7 / 8, 2, 2),
        ("light", 1 / 8, 2 / 8, 1, 2),
        ("main", 0, 1, 0, 3),
        ("heavy", 0, 6 / 8, 0, 1),
    ]
    assert list(stacks["leaf"].callers.items()) == [("heavy", 6 / 8), ("light", 1 / 8)]
    assert (stacks["main"].callers, stacks["main"].callees) == ({}, {"heavy": 0.75, "light": 0.25})
    assert next(iter(stacks.paths().items())) == (("main", "heavy", "leaf"), 6)


def test_random_recursive_stacks_agree_with_plain_counting(path):
    rng = random.Random(1)

    def stack():
        frames = range(rng.randint(1, 9))
        return [
            Frame(
                rng.choice("abcde"), file="f.c", at=rng.randint(1, 3), inlined=i > rng.randint(0, 6)
            )
            for i in frames
        ]

    hits = [Hit(rng.randrange(500), stack(), rng.randint(1, 99)) for _ in range(5000)]
    whole = load(write(path, hits)).stacks
    for inlined, start, end in (True, 0, 500), (False, 0, 500), (False, 100, 130):
        stacks = whole.select(inlined=inlined, begin=start / 1e3, end=end / 1e3)
        totals, calls, lines, paths, samples = Counter(), Counter(), Counter(), Counter(), []
        for hit in (hit for hit in hits if start <= hit.ms < end):
            frames = [frame for frame in hit.stack if inlined or not frame.inlined]
            names = tuple(frame.name for frame in frames)
            totals.update(dict.fromkeys(names, hit.weight))
            calls.update(dict.fromkeys(pairwise(names), hit.weight))
            lines[names[-1], frames[-1].at] += hit.weight
            paths[names] += hit.weight
            samples.append((hit.ms / 1e3, names, hit.weight, 100, 100, 0))
        weight = paths.total()
        assert (stacks.paths(), stacks.weight, set(stacks)) == (paths, weight, set(totals))
        for name, function in stacks.items():
            assert function.total == totals[name] / weight
            assert function.callers == {a: w / weight for (a, b), w in calls.items() if b == name}
            assert function.callees == {b: w / weight for (a, b), w in calls.items() if a == name}
            assert function.lines == {
                ("f.c", at): w / weight for (own, at), w in lines.items() if own == name
            }
        found = list(stacks.each_sample())
        assert sorted(found) == sorted(samples)
        assert [sample.time for sample in found] == sorted(sample[0] for sample in samples)


def test_a_function_says_what_and_where_it_is(path):
    small = Frame("small", "/lib/x.so", "/src/x.h", 3, 4, inlined=True)
    both, fault = Frame("both"), Frame("fault", "[kernel]", code=KERNEL)
    hits = [Hit(1, ["main", small, fault]), Hit(2, [both, both._replace(inlined=True)])]
    stacks = load(write(path, hits)).stacks
    facts = {n: (f.module, f.file, f.line, f.kind, f.inlined) for n, f in stacks.items()}
    assert facts["small"] == ("/lib/x.so", "/src/x.h", 3, "native", True)
    assert facts["fault"] == ("[kernel]", None, None, "kernel", False)
    assert facts["both"] == ("/bin/app", None, None, "native", False)


def test_namesakes_stay_apart_under_the_same_keys_in_every_selection(path):
    frames = [
        *(Frame("init", f"/lib/{module}") for module in ("a.so", "b.so")),
        *(Frame("step", file=f"/src/{file}", line=7) for file in ("a.c", "b.c")),
        *(Frame("get", f"/{folder}/c.so") for folder in "xy"),
    ]
    stacks = load(write(path, [Hit(i, [f], 9 - i) for i, f in enumerate(frames)])).stacks
    assert list(stacks) == [
        *("init (a.so)", "init (b.so)", "step (a.c:7)", "step (b.c:7)"),
        *("get (/x/c.so)", "get (/y/c.so)"),
    ]
    assert (list(stacks.select(end=0.001)), stacks["init (b.so)"].name) == (["init (a.so)"], "init")
    with pytest.raises(KeyError, match=r"init \(a.so\).*init \(b.so\)"):
        stacks["init"]


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("SOLVE ", "The nearest names are: 'app::solve'."),
        ("mian", "The nearest names are: 'main'."),
        (0, "The names are: 'app::solve', 'main'."),
    ],
)
def test_a_missing_name_is_a_key_error_with_those_that_are_there(path, name, hint):
    stacks = load(write(path, [Hit(1, "main;app::solve")])).stacks
    with pytest.raises(KeyError) as caught:
        stacks[name]
    assert str(caught.value) == f"No sampled function is named {name!r}. {hint}"
    assert pickle.loads(pickle.dumps(caught.value)).args == caught.value.args == (name,)
    assert (name in stacks, stacks.get(name)) == (False, None)


def test_a_cut_is_a_caller_and_no_function(path):
    hits = [Hit(1, "[cut];a"), Hit(2, "main;a"), Hit(3, ["[cut]", Frame("b", inlined=True)])]
    stacks = load(write(path, [*hits, Hit(4, "[cut]")])).stacks
    assert (list(stacks), stacks.cut, stacks.damaged) == (["a", "b", "main"], 3, 0)
    assert stacks["a"].callers == {"[cut]": 0.25, "main": 0.25}
    assert stacks.select(inlined=False)["b"].own == 0.25


def test_selecting_by_task_and_time(path):
    stacks = load(write(path, TASKS)).stacks
    for conditions, names in [
        ({"thread": 101}, "be"),
        ({"thread": " 101"}, "be"),
        ({"thread": "Worker"}, "be"),
        ({"thread": [100, "child", 100]}, "acd"),
        ({"process": "app"}, "abde"),
        ({"process": 200, "thread": 101}, ""),
        ({"rank": 0}, "abcde"),
        ({"begin": 0.002, "end": 0.004}, "bc"),
        ({"begin": -1e30, "end": float("inf")}, "abcde"),
        ({"begin": 0.003, "thread": "worker"}, "e"),
    ]:
        assert leaves(stacks.select(**conditions)) == names, conditions
    assert stacks.select(process=100).select(end=0.003)["b"].own == 2 / 3
    assert {tid: part.weight for tid, part in stacks.per_thread.items()} == {
        100: 9,
        101: 18,
        200: 4,
    }
    assert {pid: part.weight for pid, part in stacks.per_process.items()} == {100: 27, 200: 4}
    assert stacks.thread_names == {100: "app", 101: "worker", 200: "child"}


def test_a_thread_is_found_by_its_whole_name_and_across_a_renaming(path):
    hits = [Hit(1, "a"), Hit(2, "b", task=Task(name="a-rather-long-n"))]
    stacks = load(write(path, hits)).stacks
    assert leaves(stacks.select(thread="a-rather-long-name")) == "b"
    assert (leaves(stacks.per_thread[100]), stacks.thread_names) == ("ab", {100: "a-rather-long-n"})


def test_a_wrong_selection_says_what_there_is(path):
    stacks = load(write(path, TASKS, regions=[Entry("solve", 0, 1)])).stacks
    for conditions, kind, message in [
        ({"thread": 7}, ArgumentError, r"100 \(app\), 101 \(worker\), 200 \(child\)"),
        ({"process": "x"}, ArgumentError, r"100 \(app\), 200 \(child\)"),
        ({"rank": 1}, ArgumentError, "Choose from rank 0"),
        ({"region": "x"}, ArgumentError, "Choose from solve"),
        ({"begin": 2, "end": 1}, ArgumentError, "before it starts"),
        ({"end": float("nan")}, ArgumentError, "not a number"),
        ({"begin": "1s"}, TypeError, "seconds"),
        ({"thread": 1.5}, TypeError, "a number or a name"),
        ({"region": 1}, TypeError, "a name"),
    ]:
        with pytest.raises(kind, match=message):
            stacks.select(**conditions)


@pytest.mark.parametrize(
    ("scope", "outer", "inner"), [("process", "abde", "bd"), ("thread", "ade", "d")]
)
def test_a_region_takes_the_samples_of_its_scope_once(path, scope, outer, inner):
    entries = [Entry("outer", 0.5, 4.2), Entry("outer", 0.7, 1.2), Entry("outer", 3, 6, WORKER)]
    entries += [Entry("inner", 1.5, 4.5), Entry("idle", 8, 9)]
    stacks = load(write(path, TASKS, regions=entries, scope=scope)).stacks
    chosen = stacks.select(region="outer")
    assert (leaves(chosen), chosen.samples) == (outer, len(outer))
    assert leaves(stacks.select(region="inner")) == inner
    assert leaves(chosen.select(region="inner", thread=100)) == "d"
    assert stacks.select(region="idle").samples == 0


def test_a_region_that_a_killed_process_was_in_lasts_to_its_last_sample(path):
    write(path, TASKS, regions=[Entry("last", 1.5, None)])
    (probe,) = path.glob("probe-*")
    stream = probe.read_bytes()
    probe.write_bytes(stream[: next(start for kind, start, _ in records(stream) if kind == END)])
    (path / "probe-100-1.tail").write_bytes(bytes(32 << 10))
    assert leaves(load(path).stacks.select(region="last")) == "bde"


def test_ranks_add_up_on_one_clock(path):
    write_rank(path, 0, 2, [Hit(1, "main;a", 1), Hit(9, "main;b", 1)], tally={"lost": 2})
    # This host booted later, and its rank started 3 ms after the other.
    later = {"clock": 2, "start_ns": 1000 * MS, "boot_ns": 10**18 + START_NS - 997 * MS}
    hits, entries = [Hit(1, "main;b", 2), Hit(7, "main;c", 4)], [Entry("r", 0, 2)]
    recording = load(write_rank(path, 1, 2, hits, tally={"lost": 3}, regions=entries, **later))
    stacks = recording.stacks
    assert (stacks["b"].own, stacks["main"].total, stacks.lost) == (3 / 8, 1, 5)
    times = [(sample.time, sample.rank) for sample in stacks.each_sample()]
    assert times == [(0.001, 0), (0.004, 1), (0.009, 0), (0.010, 1)]
    assert {rank: leaves(part) for rank, part in stacks.per_rank.items()} == {0: "ab", 1: "bc"}
    assert leaves(stacks.select(rank=1, end=0.005)) == leaves(stacks.select(region="r")) == "b"
    assert [sample.time for sample in recording.ranks[1].stacks.each_sample()] == [0.001, 0.007]
    assert pickle.loads(pickle.dumps(stacks.per_rank[1])).paths() == stacks.per_rank[1].paths()


def test_a_loaded_result_can_be_saved_over_itself_and_pickled(path):
    hits = [Hit(i / 100, f"main;f{i % 700};g{i % 11}", i, TASKS[i % 5].task) for i in range(9000)]
    expected = list(load(write(path, hits)).stacks.each_sample())
    data = load(path).samples
    for _ in range(2):
        saved = load(data.save(path))
        assert saved.complete
        assert list(saved.stacks.each_sample()) == expected
    copy = pickle.loads(pickle.dumps(data))
    part = pickle.loads(pickle.dumps(data.stacks.select(thread="worker")))
    assert list(copy.raw.stacks.each_sample()) == expected
    assert list(part.each_sample()) == [sample for sample in expected if sample.tid == 101]
    (path / "stacks.stream").unlink()
    with pytest.warns(ProfilerWarning, match="stacks.stream"):
        load(path)


def test_the_stacks_of_a_later_recording_are_not_taken_for_its_own(path):
    recording = load(write(path, TASKS))
    path.rename(path.with_suffix(".old"))
    write(path, TASKS, start_ns=2 * START_NS)
    with pytest.raises(RecordingError, match="recorded anew"):
        _ = recording.stacks
    assert "recorded anew" in repr(recording)


@pytest.mark.parametrize("name", ["stacks.stream", "samples-000000.stream"])
def test_a_cut_at_any_byte_is_told(path, name):
    file = write(path, TASKS) / name
    stream = file.read_bytes()
    start = records(stream)[2][2] if name.startswith("samples") else 0
    for size in range(start, len(stream)):
        file.write_bytes(stream[:size])
        recording = profiler._recordings.recording.read(path, False)
        stacks = recording.stacks
        assert not recording.complete
        assert stacks.weight in (0, 31)
        assert stacks.damaged == (5 if name == "stacks.stream" else 0)
        assert ("lost the function of 5 samples" in repr(stacks)) == bool(stacks.damaged)


def test_without_their_definitions_samples_keep_their_time_and_weight(path):
    (write(path, TASKS) / "stacks.stream").unlink()
    with pytest.warns(ProfilerWarning, match="some samples have no stack"):
        stacks = load(path).stacks
    assert (len(stacks), stacks.paths()) == (0, {("[lost]",): 31})
    assert stacks.select(begin=0.004).weight == 24


def test_no_stacks_are_none_and_no_samples_are_empty(path, tmp_path):
    recording = load(write(tmp_path / "none.loom", [], settings={"unwinding": 0}))
    assert (recording.stacks, recording.samples.stacks) == (None, None)
    stacks = load(write(path, [])).stacks
    assert (len(stacks), stacks.samples, stacks.paths(), stacks.per_thread) == (0, 0, {}, {})
    assert "No stack was sampled" in repr(stacks)


def test_the_classes_are_public():
    code = """
        import profiler
        print(profiler.Stacks, "Hotspot" in dir(profiler), hasattr(profiler, "stacks"))
    """
    assert output_of(python(code)) == "<class 'profiler.Stacks'> True False\n"
