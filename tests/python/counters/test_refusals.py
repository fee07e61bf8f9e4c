"""Events that can't be counted: each cause has its own message, and none gives a false 0."""

import errno
import json
import os

import pytest
from helpers import (
    FAULT_NOISE,
    IS_ROOT,
    PARANOID,
    PERFLOOM,
    execute,
    needs_no_pmu,
    output_of,
    python,
    require_event,
    unwrapped,
)

from profiler import ProfilerWarning, UnsupportedEventError, profiler

#: No machine counts this: context switches happen in kernel mode.
NEVER = "context-switches:u"
#: A word from the remedy for each cause.
REMEDIES = {"perf_event_paranoid", "seccomp", "hypervisor", "ulimit -n"}
at_paranoid_2 = pytest.mark.skipif(PARANOID != 2, reason="perf_event_paranoid is not 2")

ATTEMPT = """
    import sys
    from profiler import ProfilerError, profiler

    try:
        profiler(sys.argv[1:], ["task-clock", "page-faults"]).run(0.01)
    except ProfilerError as error:
        print(error.args[0])
"""


def remedies_in(message):
    return {remedy for remedy in REMEDIES if remedy in message}


@needs_no_pmu
def test_without_a_pmu_there_is_one_warning_and_the_rest_is_measured(workload):
    groups = [["instructions"], ["branches", "page-faults", "branch-misses"], ["task-clock"]]
    with pytest.warns(ProfilerWarning) as caught:
        data = profiler(workload("pages", 1000, "spin", 20), groups).run(0.001)
    (warning,) = caught
    assert warning.filename == __file__
    assert remedies_in(str(warning.message)) == {"hypervisor"}
    missing = ["instructions", "branches", "branch-misses"]
    assert all(name in str(warning.message) for name in missing)
    assert list(data.reasons) == missing
    assert [name for name, status in data.status.items() if status == "unsupported"] == missing
    assert {tuple(value is None for value in row) for row in data} == {(1, 1, 0, 1, 0)}
    assert data.totals["page-faults"] >= 1000


@pytest.mark.parametrize("differences", [False, True])
@pytest.mark.parametrize("method", ["run", "stream"])
def test_a_refused_leader_leaves_its_group_counting(workload, method, differences):
    perf = profiler(workload("pages", 1000, "spin", 10), [[NEVER, "page-faults"]])
    with pytest.warns(ProfilerWarning, match=NEVER):
        result = getattr(perf, method)(0.001, differences)
    assert {row[0] for row in result} == {None}
    assert result.totals[NEVER] is None
    assert result.totals["page-faults"] >= 1000


@pytest.mark.parametrize("method", ["run", "stream"])
@pytest.mark.parametrize(("events", "strict"), [([NEVER, "faults"], True), ([NEVER], False)])
def test_strict_or_nothing_to_count_never_starts_the_target(
    workload, tmp_path, events, strict, method
):
    ran = tmp_path / "ran"
    perf = profiler(workload("announce", ran), events, strict=strict)
    with pytest.raises(UnsupportedEventError, match=NEVER) as caught:
        getattr(perf, method)(0.01)
    assert isinstance(caught.value, RuntimeError)
    assert caught.value.args == (str(caught.value),)
    assert (perf.data, caught.value.data) == (None, None)
    assert not ran.exists()


@pytest.mark.filterwarnings("error")
def test_a_warning_turned_into_an_error_never_starts_the_target(workload, tmp_path):
    with pytest.raises(ProfilerWarning):
        profiler(workload("announce", tmp_path / "ran"), [NEVER, "faults"]).run()
    assert not (tmp_path / "ran").exists()


def test_more_breakpoints_than_registers(workload, watched_address):
    name = f"mem:{watched_address}:w:u"
    require_event(name)
    with pytest.warns(ProfilerWarning, match="register"):
        data = profiler(workload("writes", 9), [name] * 20).run()
    assert set(data[-1]) == {9, None}


@at_paranoid_2
def test_an_ordinary_user_counts_user_mode_and_is_told(as_ordinary_user, workload):
    code = """
        warnings.simplefilter("error")
        idle, busy = (
            profiler([sys.argv[1], "children", "2", "pages", n], ["faults", "task-clock"]).run(0.01)
            for n in ("0", "10000")
        )
        result = busy[-1][0] - idle[-1][0], busy.user_only, busy.notes, str(busy)
    """
    faults, user_only, notes, text = as_ordinary_user(code, *workload())
    assert faults == pytest.approx(20_000, abs=2 * FAULT_NOISE)
    assert user_only == list(notes) == ["faults"]
    assert remedies_in(notes["faults"]) == {"perf_event_paranoid"}
    assert "user mode" in text


@at_paranoid_2
@pytest.mark.parametrize(
    "name",
    [
        *("context-switches", "cs", "PERF_COUNT_SW_CONTEXT_SWITCHES", "perf::CONTEXT-SWITCHES"),
        *("software/config=3/", "cpu-migrations", "software/config=4/", "page-faults:k"),
    ],
)
def test_an_ordinary_user_never_gets_a_false_zero(as_ordinary_user, workload, name):
    code = """
        name, *command = sys.argv[1:]
        with warnings.catch_warnings(record=True) as caught:
            data = profiler(command, [["task-clock", name]]).run()
        result = data.totals[name], data.reasons.get(name), [str(w.message) for w in caught]
    """
    count, reason, warned = as_ordinary_user(code, name, *workload("naps", 50, "migrations", 50))
    if count is None:
        assert remedies_in(reason) == {"perf_event_paranoid"}
        assert [reason in warning for warning in warned] == [True]
    else:
        assert count > 0


@pytest.mark.skipif(PARANOID > 2, reason="ordinary users may count nothing here")
def test_every_name_listed_for_an_ordinary_user_runs(as_ordinary_user, workload):
    code = """
        result = {
            name: profiler(sys.argv[1:], [name], strict=True).run().status[name]
            for name in list_events().get_supported_events()
        }
    """
    status = as_ordinary_user(code, *workload())
    assert status["page-faults"] == "exact"
    assert "unsupported" not in status.values()


@pytest.mark.skipif(PARANOID < 3, reason="perf_event_paranoid is below 3")
def test_an_ordinary_user_who_may_count_nothing_is_told(as_ordinary_user):
    reason = as_ordinary_user('result = list_events()["task-clock"].reason')
    if reason is None:
        pytest.skip("this kernel takes perf_event_paranoid 3 for 2")
    assert remedies_in(reason) == {"perf_event_paranoid"}


@at_paranoid_2
def test_an_ordinary_user_is_told_how_to_get_tracepoints(as_ordinary_user):
    reason = as_ordinary_user('result = list_events()["sched:sched_switch"].reason')
    assert "root" in reason


@at_paranoid_2
def test_a_pmu_without_modes_is_blamed_on_permissions_wherever_it_stands(as_ordinary_user):
    require_event("msr/tsc/")
    code = """
        warnings.simplefilter("ignore")
        orders = ["msr/tsc/", "faults"], ["faults", "msr/tsc/"]
        result = [profiler(["true"], order).run().reasons["msr/tsc/"] for order in orders]
    """
    assert [remedies_in(reason) for reason in as_ordinary_user(code)] == [
        {"perf_event_paranoid"}
    ] * 2


@at_paranoid_2
@pytest.mark.parametrize(
    ("confine", "finding", "remedy"),
    [
        ("unshare --map-root-user", "a user namespace", "inside a user namespace"),
        ("setpriv --bounding-set=-all", "root without CAP_PERFMON", "which its root lacks"),
    ],
)
def test_a_container_s_root_is_not_told_to_become_root(confine, finding, remedy):
    if not IS_ROOT or execute([*confine.split(), "true"]).returncode:
        pytest.skip(f"it needs root, and `{confine}`")
    text = unwrapped(output_of([*confine.split(), *PERFLOOM, "doctor"]))
    assert f"Sandbox {finding}" in text
    kernel_mode = text.partition("no Kernel mode")[2].partition("no Context switches")[0]
    assert remedy in kernel_mode
    assert "as root" not in kernel_mode


@pytest.mark.parametrize("verdict", ["errno", "kill"])
def test_seccomp_is_named(program, workload, tmp_path, verdict):
    ran = tmp_path / "ran"
    message = output_of([program("sandbox"), verdict, *python(ATTEMPT, *workload("announce", ran))])
    assert remedies_in(message) == {"seccomp"}
    assert not ran.exists()


def test_the_list_under_seccomp_is_empty_and_says_why(program):
    code = """
        import json
        from profiler import list_events
        events = list_events()
        print(json.dumps([events.get_supported_events(), events["task-clock"].reason]))
    """
    names, reason = json.loads(output_of([program("sandbox"), "errno", *python(code)]))
    assert names == []
    assert remedies_in(reason) == {"seccomp"}


@pytest.mark.parametrize("verdict", ["errno", "kill"])
@pytest.mark.parametrize(("command", "status"), [(["stat", "true"], 125), (["doctor"], 1)])
def test_the_command_names_seccomp(program, verdict, command, status):
    result = execute([program("sandbox"), verdict, *PERFLOOM, *command])
    assert result.returncode == status
    assert "seccomp" in unwrapped(result.stdout + result.stderr)


def test_too_few_descriptors_at_any_point(workload):
    code = """
        import json, os, resource, sys
        from profiler import ProfilerError, profiler

        perf = profiler(sys.argv[1:], ["page-faults"] * 8, stdout=os.devnull)
        perf.run()
        before, outcomes = os.listdir("/proc/self/fd"), []
        for limit in range(30, 3, -1):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
            try:
                outcomes.append([limit, None, min(perf.run(0.001)[-1])])
            except ProfilerError as error:
                outcomes.append([limit, error.errno, error.args[0]])
            assert os.listdir("/proc/self/fd") == before
        print(json.dumps(outcomes))
    """
    outcomes = json.loads(output_of(python(code, *workload("pages", 100))))
    assert {code for _, code, _ in outcomes} == {None, errno.EMFILE}
    for limit, code, outcome in outcomes:
        if code:
            assert remedies_in(outcome) == {"ulimit -n"}, limit
        else:
            assert isinstance(outcome, int), limit
            assert outcome >= 100


def test_a_low_soft_limit_is_no_obstacle_and_the_target_keeps_it():
    code = """
        import resource
        from profiler import profiler

        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 256))
        data = profiler(["sh", "-c", "ulimit -n"], ["page-faults"] * 100, strict=True).run()
        print(len(data[-1]))
    """
    assert output_of(python(code)).split() == ["32", "100"]


def test_no_more_processes(as_ordinary_user):
    code = """
        resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
        try:
            result = profiler(["true"], ["task-clock"]).run().tolist()
        except ProfilerError as error:
            result = error.args[0]
    """
    assert "ulimit -u" in as_ordinary_user(code)


def test_a_program_that_the_kernel_hides_reads_none(as_ordinary_user, workload, public_folder):
    """An ordinary user's counters are taken off a program that the user may not read."""
    hidden = public_folder / "unreadable"
    with open(workload()[0], "rb") as source:
        hidden.write_bytes(source.read())
    os.chmod(hidden, 0o111)
    code = """
        try:
            data = profiler([sys.argv[1], "pages", "1000"], ["page-faults"]).run()
            result = data.totals["page-faults"], data.reasons.get("page-faults")
        except UnsupportedEventError as error:
            result = None, error.args[0]
    """
    count, reason = as_ordinary_user(code, hidden)
    if count is None:
        assert reason
    else:
        assert count >= 1000
