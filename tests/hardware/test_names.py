"""Each way to name a hardware event reaches the right counter, or says that there is none."""

import warnings

import pytest

from profiler import (
    ProfilerError,
    ProfilerWarning,
    UnsupportedEventError,
    list_events,
    profiler,
)

from .machine import exactly, instructions

COUNT = instructions(1000)

# These need no table of libpfm4's.
ARM_SPELLINGS = {
    "instructions:u": COUNT,
    "PERF_COUNT_HW_CPU_CYCLES:u": 2 * COUNT,
    "armv8_pmuv3/inst_retired/u": COUNT,
    "armv8_pmuv3/event=0x11/u": 2 * COUNT,
    "armv8_pmuv3/instructions/u": COUNT,
    "armv8_pmuv3/cycles/u": 2 * COUNT,
    "instructions:upp": COUNT,
    "inst_retired:u": COUNT,
    "r8:u": COUNT,
    "r11:u": 2 * COUNT,
}
ON_BOTH_CPUS = [
    pytest.param("neoverse-n1", marks=pytest.mark.guest),
    pytest.param("unknown", marks=pytest.mark.unknown_cpu),
]


def counts(command, names):
    return {name: profiler(command, [name]).run().totals[name] for name in names}


@pytest.mark.parametrize("cpu", ON_BOTH_CPUS)
def test_generic_sysfs_and_raw_names(loop, cpu):
    tables = set(list_events().get_supported_pmus()) - {"perf", "papi", "armv8_pmuv3"}
    assert tables == ({"arm_n1"} if cpu == "neoverse-n1" else set())
    assert counts(loop(1000), ARM_SPELLINGS) == ARM_SPELLINGS


@pytest.mark.guest
def test_the_names_of_libpfm4(loop):
    expected = {
        "INST_RETIRED:u": COUNT,
        "arm_n1::INST_RETIRED:u": COUNT,
        "arm_n1::inst_retired:u=1": COUNT,
        "arm_n1::CPU_CYCLES:u": 2 * COUNT,
        "perf::PERF_COUNT_HW_INSTRUCTIONS:u": COUNT,
    }
    assert counts(loop(1000), expected) == expected


@pytest.mark.unknown_cpu
def test_the_names_of_another_cpu_are_refused(loop):
    with pytest.raises(UnsupportedEventError, match=r"arm_n1.*this machine does not have"):
        profiler(loop(1), ["arm_n1::INST_RETIRED"]).run()


@pytest.mark.guest
@pytest.mark.parametrize(
    "name",
    [
        "branches",
        "branch-misses",
        "cache-misses",
        "L1-dcache-load-misses",
        "ref-cycles",
        "PAPI_BR_MSP",
        "r3",
        "r3f",
        "r4004",
        "armv8_pmuv3/event=0x10/",
        "arm_n1::L1D_CACHE_REFILL",
    ],
)
def test_an_event_that_the_pmu_lacks_is_unsupported_and_not_zero(loop, name):
    with pytest.warns(ProfilerWarning) as caught:
        data = profiler(loop(1000), [[name, "instructions:u"]]).run()
    assert len(caught) == 1
    assert data[-1] == [None, COUNT]
    assert data.status[name] == "unsupported"
    assert "PMU" in data.reasons[name]
    assert name not in list_events().get_supported_events()


@pytest.mark.guest
def test_a_zero_from_a_code_that_the_kernel_knows_nothing_about_carries_a_note(loop):
    data = profiler(loop(1000), ["r1c0"]).run()
    assert data[-1] == [0]
    assert "does not implement" in data.notes["r1c0"]


def every_supported_name_runs(command):
    names = list_events().get_supported_events()
    assert "instructions" in names
    failures = {}
    for name in names:
        try:
            data = profiler(command, [name], strict=True).run()
        except ProfilerError as error:
            failures[name] = error.args[0]
        else:
            failures.update(data.reasons)
    return failures


def test_every_supported_name_runs(loop):
    assert every_supported_name_runs(loop(1000)) == {}


@pytest.mark.unknown_cpu
def test_every_supported_name_runs_on_an_unknown_cpu(loop):
    assert every_supported_name_runs(loop(1000)) == {}


def test_papi_presets_with_a_generic_equivalent(loop):
    group = ["PAPI_TOT_INS:u", "instructions:u", "PAPI_TOT_CYC:u"]
    preset, generic, cycles = profiler(loop(1000), [group]).run()[-1]
    assert preset == exactly(COUNT)
    assert generic == exactly(COUNT)
    assert cycles > 1000


@pytest.mark.unknown_cpu
def test_papi_presets_work_on_a_cpu_that_papi_does_not_know(loop):
    expected = {"PAPI_TOT_INS:u": COUNT, "PAPI_TOT_CYC:u": 2 * COUNT}
    assert counts(loop(1000), expected) == expected


def test_the_example_of_the_readme():
    events = [
        ["PERF_COUNT_HW_INSTRUCTIONS"],
        ["PERF_COUNT_HW_BRANCH_INSTRUCTIONS", "PERF_COUNT_HW_BRANCH_MISSES"],
        ["PERF_COUNT_SW_PAGE_FAULTS"],
    ]
    assert "perf" in list_events().get_supported_pmus()
    supported = list_events().get_supported_events()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data = profiler(program_args=["/bin/sleep", "1"], events_groups=events).run(
            sample_period=0.01
        )
    assert 100 <= len(data) + data.missed < 150
    assert data.status["PERF_COUNT_HW_INSTRUCTIONS"] == "exact"
    for name, total in data.totals.items():
        assert total > 0 if name in supported else total is None
        assert name in str(data)
    assert len(caught) == (None in data[-1])
