"""Event names in all their spellings, and the catalogue."""

import warnings
from pathlib import Path

import pytest
from helpers import HAS_PMU, needs_kernel_mode, needs_no_pmu, require_event

from profiler import ProfilerError, ProfilerWarning, UnknownEventError, list_events, profiler

FAULTS = [
    "page-faults",
    "faults",
    "PERF_COUNT_SW_PAGE_FAULTS",
    "perf::PERF_COUNT_SW_PAGE_FAULTS",
    "perf::PAGE-FAULTS",
    "software/config=2/",
    "software/config=0x2/",
    " page-faults ",
]
USER_FAULTS = [
    "page-faults:u",
    "PERF_COUNT_SW_PAGE_FAULTS:u",
    "perf::PERF_COUNT_SW_PAGE_FAULTS:u=1",
    "perf::page-faults:u=1:k=0",
    "software/config=2/u",
]
HARDWARE = [
    "cycles",
    "cpu-cycles",
    "cycles:u",
    "PERF_COUNT_HW_INSTRUCTIONS",
    "perf::PERF_COUNT_HW_BRANCH_MISSES",
    "L1-dcache-load-misses",
    "PERF_COUNT_HW_CACHE_L1D:READ:MISS",
    "r1c0",
    "r1c0:u",
]
in_any_case = pytest.mark.parametrize("case", [str, str.lower, str.upper, str.title])


@in_any_case
@pytest.mark.parametrize("spellings", [FAULTS, USER_FAULTS], ids=["all modes", "user mode"])
def test_spellings_of_one_event_give_one_count(workload, spellings, case):
    names = [case(name) for name in spellings]
    data = profiler(workload("pages", 1000), names, strict=True).run()
    assert data.columns == names
    assert data[-1] == [data[-1][0]] * len(names)
    assert 1000 <= data[-1][0] < 1500


@needs_kernel_mode
@in_any_case
def test_kernel_mode_leaves_out_the_programs_own_faults(workload, case):
    names = [case(name) for name in ("page-faults:k", "software/config=2/k", "perf::faults:k=1")]
    (row,) = profiler(workload("pages", 1000), names, strict=True).run()
    assert row == [row[0]] * 3
    assert row[0] < 100


@in_any_case
def test_tracepoint_spellings(workload, case):
    name = "syscalls:sys_enter_getppid"
    require_event(name)
    assert profiler(workload("syscalls", 77), [case(name)]).run() == [[77]]


@in_any_case
@pytest.mark.parametrize(
    ("form", "hits"),
    [("mem:{}:w:u", 5), ("mem:{}/8:w:u", 5), ("mem:{}:rw:u", 12), ("mem:{}:u", 12)],
)
def test_breakpoint_spellings(workload, watched_address, form, hits, case):
    require_event(f"mem:{watched_address}:w:u")
    name = case(form.format(watched_address))
    assert profiler(workload("writes", 5, "reads", 7), [name]).run() == [[hits]]


def test_a_breakpoint_without_a_mode(workload, watched_address):
    """The kernel may write to the variable's page too, as it loads the program."""
    name = f"mem:{watched_address}:w"
    require_event(name)
    few, many = (profiler(workload("writes", n), [name]).run()[-1][0] for n in (0, 300))
    assert many - few == 300


@in_any_case
@pytest.mark.parametrize("name", HARDWARE)
def test_hardware_names_are_counted_or_explained(workload, name, case):
    name = case(name)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data = profiler(workload("spin", 2), [name, "task-clock"]).run()
    is_refused = data.status[name] == "unsupported"
    assert is_refused or HAS_PMU
    assert is_refused != list_events("task-clock")[name].supported
    assert [warning.category for warning in caught] == [ProfilerWarning] * is_refused
    assert (data.totals[name] is None) == (name in data.reasons)


@needs_kernel_mode
@pytest.mark.skipif(
    not Path("/sys/bus/event_source/devices/msr/events/tsc").exists(), reason="there is no msr PMU"
)
@in_any_case
def test_sysfs_terms_and_aliases(workload, case):
    names = [case("msr/tsc/"), case("msr/event=0x00/")]
    ((alias, terms),) = profiler(workload("spin", 50), [names], strict=True).run()
    assert alias > 0
    assert alias == pytest.approx(terms, rel=0.2)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("page-fualts", "page-faults"),
        ("page_faults", "page-faults"),
        ("pagefaults:u", "page-faults"),
        ("cylces", "cycles"),
        ("instruction", "instructions"),
        ("context-switch", "context-switches"),
        ("PERF_COUNT_HW_INSTRUCTION", "PERF_COUNT_HW_INSTRUCTIONS"),
        ("PERF_COUNT_SW_PAGEFAULTS", "PERF_COUNT_SW_PAGE_FAULTS"),
    ],
)
def test_a_misspelt_event_gets_the_nearest_names(workload, tmp_path, typed, meant):
    ran = tmp_path / "ran"
    with pytest.raises(UnknownEventError) as caught:
        profiler(workload("announce", ran), ["task-clock", typed]).run()
    assert meant in caught.value.args[0].partition(f"'{typed}'")[2]
    assert not ran.exists()


def test_a_misspelt_tracepoint_gets_the_nearest_names():
    require_event("sched:sched_switch")
    with pytest.raises(UnknownEventError, match="sched:sched_switch"):
        profiler(["true"], ["sched:sched_swich"]).run()


@pytest.mark.parametrize(
    "name",
    [
        *("faults,task-clock", "{faults}", "faults:z", ":", ":u", "::", "/", "//", "r", "rxyz"),
        *("mem:", "mem:here:w", "mem:0x1000:q", "mem:0x1000/3:w", "r" + "f" * 17, "%s%n", "é"),
        *("software/", "software/config=/", "software/nothing=1/", "absent/event=1/"),
    ],
)
def test_a_malformed_name_is_an_error_that_quotes_it(name):
    with pytest.raises(ProfilerError) as caught:
        profiler(["true"], [name]).run()
    assert name in caught.value.args[0]


def test_every_supported_name_really_runs(workload):
    events = list_events()
    names = events.get_supported_events()
    assert {"page-faults", "PERF_COUNT_SW_PAGE_FAULTS", "task-clock"} <= set(names)
    assert len(set(names)) == len(names)
    for name in names:
        data = profiler(workload(), [name], strict=True).run()
        assert data.status[name] != "unsupported"


def test_every_unsupported_event_is_refused_for_its_reason(workload):
    by_reason = {event.reason: event for event in list_events() if not event.supported}
    by_reason[None] = list_events()["context-switches:u"]
    for event in by_reason.values():
        if not event.unit_masks:
            with pytest.raises(ProfilerError) as caught:
                profiler(workload(), [event.name]).run()
            assert event.reason in caught.value.args[0]


def test_the_supported_pmus_are_those_with_a_supported_event():
    events = list_events()
    usable = [e for event in events for e in (event, *event.unit_masks) if e.supported]
    assert sorted(events.get_supported_pmus()) == sorted({event.pmu for event in usable})
    assert "perf" in events.get_supported_pmus()


@needs_no_pmu
def test_no_hardware_event_is_listed_as_supported_without_a_pmu():
    events = list_events()
    assert "PERF_COUNT_HW_INSTRUCTIONS" not in events.get_supported_events()
    assert "no hardware PMU" in events["PERF_COUNT_HW_INSTRUCTIONS"].reason
    assert [event.name for event in events if event.hardware and event.supported] == []


def test_entries_have_descriptions_and_unit_masks():
    events = list_events()
    assert "fault" in events["Page-Faults"].description.lower()
    assert events["faults"].name == "page-faults"
    assert "faults" in events
    assert "fualts" not in events
    assert len(events) == len(list(events))
    assert all(event.supported == (event.reason is None) for event in events)
    assert all(mask.name.startswith(event.name) for event in events for mask in event.unit_masks)
    with pytest.raises(UnknownEventError, match="page-faults"):
        events["page-fualts"]


def test_a_pattern_narrows_the_list():
    assert {"page-faults", "minor-faults"} <= {event.name for event in list_events("FAULT")}
    assert "task-clock" not in list_events("FAULT")
    assert "minor-faults" in list_events("m*-faults")
    assert list(list_events("no such event")) == []


def test_tracepoints_are_listed_on_request():
    require_event("sched:sched_switch")
    assert "sched:sched_switch" in list_events("sched:sched_sw").get_supported_events()
