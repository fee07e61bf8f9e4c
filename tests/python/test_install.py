"""The introductory example, from this installation and from a fresh one."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers import HAS_PMU, execute, output_of

CHECKOUT = Path(__file__).resolve().parents[2]

EXAMPLE = """
from profiler import profiler, list_events
print(list_events().get_supported_pmus())
print(list_events().get_supported_events())
events = [['PERF_COUNT_HW_INSTRUCTIONS'],
          ['PERF_COUNT_HW_BRANCH_INSTRUCTIONS', 'PERF_COUNT_HW_BRANCH_MISSES'],
          ['PERF_COUNT_SW_PAGE_FAULTS']]
data = profiler(program_args=['/bin/sleep', '1'], events_groups=events).run(sample_period=0.01)
print(data)

import json, sys
print(json.dumps([data.tolist(), data.missed, sys.modules["profiler"].__file__]))
"""


def check_example(interpreter, folder):
    """Returns the file that `profiler` was imported from."""
    result = execute([interpreter, "-I", "-c", EXAMPLE], cwd=folder)
    assert result.returncode == 0, result.stderr
    pmus, events, *table, facts = result.stdout.splitlines()
    rows, missed, origin = json.loads(facts)
    assert "'perf'" in pmus
    assert "'PERF_COUNT_SW_PAGE_FAULTS'" in events
    assert len(table) < 30
    assert "PERF_COUNT_HW_BRANCH_MISSES" in table[1]
    assert len(rows) - 1 + missed >= 100
    assert rows[-1][3] > 0
    assert result.stderr.count("ProfilerWarning") == (None in rows[-1])
    assert HAS_PMU or rows[-1][:3] == [None] * 3
    return Path(origin)


def test_the_example(tmp_path):
    assert check_example(sys.executable, tmp_path).name == "__init__.py"


def test_pip_installs_from_git_without_bazel(tmp_path):
    """This installs the last commit, and fetches the dependencies as pip is set up to."""
    if not shutil.which("git") or not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout, or git is not installed")
    traps = tmp_path / "traps"
    traps.mkdir()
    for name in ("bazel", "bazelisk", "java"):
        (traps / name).write_text(f"#!/bin/sh\ntouch '{tmp_path}/needed'\nexit 1\n")
        (traps / name).chmod(0o755)
    env = {**os.environ, "PATH": f"{traps}:{os.environ['PATH']}"}
    env.pop("PYTHONPATH", None)

    scripts = tmp_path / "venv" / "bin"
    output_of([sys.executable, "-m", "venv", scripts.parent], env=env)
    install = [scripts / "pip", "install", f"git+{CHECKOUT.as_uri()}"]
    output_of(install, cwd=tmp_path, env=env, timeout=280)

    assert not (tmp_path / "needed").exists()
    assert check_example(scripts / "python", tmp_path).is_relative_to(tmp_path)
    result = execute([scripts / "perfloom", "stat", "--json", "true"], cwd=tmp_path, env=env)
    assert json.loads(result.stderr)["events"]["page-faults"]["count"] > 0
