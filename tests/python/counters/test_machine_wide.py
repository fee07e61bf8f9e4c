"""SYSTEMWIDE:, and events that have a unit and a cpumask."""

import json
import os
import platform
import shlex

import pytest
from helpers import IS_ROOT, PARANOID, PERFLOOM, announced, execute, require_event

from profiler import profiler

pytestmark = pytest.mark.alone

DEVICES = "/sys/bus/event_source/devices"


def test_systemwide_counts_other_programs_while_the_target_runs(workload, spawn, tmp_path):
    require_event("SYSTEMWIDE:page-faults")
    pids, go, done = tmp_path / "pids", tmp_path / "go", tmp_path / "done"
    spawn(workload("announce", pids, "await", go, "pages", 20_000, "announce", done))
    announced(pids)
    events = ["page-faults", "systemwide:page-faults", "SYSTEMWIDE:cpu-clock"]
    data = profiler(workload("announce", go, "await", done), events).run()
    own, everyone, clock = data[-1]
    assert own < 1000
    assert everyone >= own + 20_000
    assert clock / 1e9 >= data.seconds * os.cpu_count() * 0.99
    assert data.machine_wide == events[1:]
    assert "machine-wide" in repr(data)


@pytest.mark.skipif(PARANOID < 1, reason="at this perf_event_paranoid anyone may count the machine")
def test_an_ordinary_user_is_told_what_the_whole_machine_needs(as_ordinary_user):
    code = 'result = list_events("task-clock")["SYSTEMWIDE:page-faults"].reason'
    assert "perf_event_paranoid=0" in as_ordinary_user(code)


@pytest.fixture
def with_pmus(tmp_path):
    """Runs the command where sysfs has only made-up PMUs, which really count software events."""
    if not IS_ROOT or execute(["unshare", "--mount", "true"]).returncode:
        pytest.skip("a made-up sysfs needs a mount namespace")

    def run(pmus, *arguments, places=(DEVICES,)):
        for pmu, files in pmus.items():
            for name, text in (files | {"type": "1", "format/event": "config:0-7"}).items():
                (tmp_path / pmu / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / pmu / name).write_text(text + "\n")
        mounts = (f"mount --bind {shlex.quote(str(tmp_path))} {place}" for place in places)
        script = " && ".join([*mounts, 'exec "$@"'])
        return execute(["unshare", "--mount", "sh", "-c", script, "sh", *PERFLOOM, *arguments])

    return run


@pytest.fixture
def with_energy(with_pmus):
    """Its counter is a CPU's clock, scaled so that each CPU in the cpumask draws exactly 5 W."""
    files = {
        "events/energy-pkg": "event=0x00",
        "events/energy-pkg.scale": "5e-9",
        "events/energy-pkg.unit": "Joules",
    }
    return lambda cpumask, *arguments: with_pmus(
        {"power": files | {"cpumask": cpumask}}, *arguments
    )


@pytest.mark.parametrize(("cpumask", "watts"), [("0", 5), ("0,1", 10)])
def test_energy_comes_in_joules_once_for_each_package(with_energy, cpumask, watts):
    if os.cpu_count() < 2:
        pytest.skip("two packages need two CPUs")
    result = with_energy(cpumask, "stat", "-e", "energy-pkg", "-I100", "-M", "--json", "sleep", "1")
    document = json.loads(result.stderr)
    event = document["events"]["energy-pkg"]
    assert (event["unit"], event["status"]) == ("Joules", "exact")
    assert "machine-wide" in event["note"]
    assert event["count"] == pytest.approx(sum(row[1] for row in document["rows"]))
    assert document["metrics"] == {"watts:energy-pkg": pytest.approx(watts, rel=0.1)}
    assert sorted(row[2] for row in document["rows"])[len(document["rows"]) // 2] == pytest.approx(
        watts, rel=0.05
    )


def test_list_and_doctor_show_energy(with_energy):
    assert "in Joules, machine-wide" in with_energy("0", "list", "energy").stdout
    assert "yes  Energy" in with_energy("0", "doctor").stdout


def counts_in(result):
    assert result.returncode == 0, result.stderr
    return [event["count"] for event in json.loads(result.stderr)["events"].values()]


def test_events_of_one_kind_of_core_share_a_clock_that_adds_nothing(with_pmus):
    listed = {"events/cpu_cycles": "event=1", "events/l1i_tlb_refill": "event=2"}
    pmus = {"armv8_cortex_a72": listed | {"cpus": "0"}, "armv8_cortex_a53": listed | {"cpus": "1"}}
    events = "faults,{" + ",".join(["armv8_cortex_a72/l1i_tlb_refill/"] * 12) + "}"
    faults, *others = counts_in(with_pmus(pmus, "stat", "-e", events, "--json", "true"))
    assert others == [faults] * 12
    assert faults > 0


def test_a_top_down_name_has_the_kernel_s_code_and_not_libpfm4_s(with_pmus):
    pmus = {"cpu": {"events/topdown-retiring": "event=2"}}
    command = ["stat", "-e", "faults,topdown-retiring", "--json", "true"]
    faults, retiring = counts_in(with_pmus(pmus, *command, places=(DEVICES, "/sys/devices")))
    assert retiring == faults > 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="libpfm4 has no x86 tables here")
@pytest.mark.parametrize(
    ("name", "boxes"),
    [
        ("unc_m_dclockticks", 3),
        ("UNC_M_DCLOCKTICKS:e=0", 3),
        ("hswep_unc_imc0::UNC_M_DCLOCKTICKS", 1),
    ],
)
def test_an_uncore_name_of_libpfm4_adds_all_boxes(with_pmus, monkeypatch, name, boxes):
    """Its code is 0, which makes each box a clock of CPU 0."""
    monkeypatch.setenv("LIBPFM_FORCE_PMU", "hswep_unc_imc0")
    names = [*(f"uncore_imc_{box}" for box in (0, 1, 4)), "uncore_imc_free_running_0"]
    pmus = {pmu: {"cpumask": "0"} for pmu in names}
    command = ["stat", "-e", f"uncore_imc_1/event=0/,{name}", "--json", "sleep", "0.2"]
    one, total = counts_in(with_pmus(pmus, *command, places=(DEVICES, "/sys/devices")))
    assert round(total / one) == boxes
