"""SYSTEMWIDE:, and events that have a unit and a cpumask."""

import json
import os
import shlex

import pytest
from helpers import IS_ROOT, PARANOID, PERFLOOM, announced, execute, require_event

from profiler import profiler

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
def with_energy(tmp_path):
    """Runs the command where sysfs has a made-up energy PMU. Its counter is really a CPU's clock,
    scaled so that each CPU in the cpumask draws exactly 5 W."""
    if not IS_ROOT or execute(["unshare", "--mount", "true"]).returncode:
        pytest.skip("a made-up sysfs needs a mount namespace")
    files = {
        "type": "1",
        "format/event": "config:0-7",
        "events/energy-pkg": "event=0x00",
        "events/energy-pkg.scale": "5e-9",
        "events/energy-pkg.unit": "Joules",
    }

    def run(cpumask, *arguments):
        for name, text in (files | {"cpumask": cpumask}).items():
            (tmp_path / "power" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "power" / name).write_text(text + "\n")
        script = f'mount --bind {shlex.quote(str(tmp_path))} {DEVICES} && exec "$@"'
        return execute(["unshare", "--mount", "sh", "-c", script, "sh", *PERFLOOM, *arguments])

    return run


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
