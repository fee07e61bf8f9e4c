"""Decides where each test runs, and builds the programs that are measured."""

import os
import subprocess
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

from profiler import list_events

from .machine import CORE_PMUS, IN_GUEST, ROLE


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "guest: changes the machine's settings, or relies on the guest's PMU",
        "unknown_cpu: runs in the guest, on a CPU that libpfm4 does not know",
    ):
        config.addinivalue_line("markers", marker)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """The guest boots once with each CPU, and each test belongs to one of the two."""
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.alone)  # Other tests would take some of the counters.
    if IN_GUEST:
        is_unknown = ROLE == "unknown-cpu"
        others = [i for i in items if bool(i.get_closest_marker("unknown_cpu")) != is_unknown]
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if item not in others]


def pytest_runtest_setup(item: pytest.Item) -> None:
    if IN_GUEST:
        return
    if item.get_closest_marker("guest") or item.get_closest_marker("unknown_cpu"):
        pytest.skip("only for the guest: `./dev test guest` runs it")
    if not CORE_PMUS:
        pytest.skip("no PMU here: `./dev test guest` runs it")


def _forbid_skip(report: pytest.TestReport | pytest.CollectReport) -> None:
    if IN_GUEST and report.skipped:
        report.outcome = "failed"
        report.longrepr = f"The guest is where every hardware test must run: {report.longrepr}"
        vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    _forbid_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, None]:
    _forbid_skip((yield).get_result())


@pytest.fixture(scope="session", autouse=True)
def _permission() -> None:
    if reason := list_events("instructions")["instructions"].reason:
        pytest.skip(f"instructions can't be counted: {reason}")


@pytest.fixture(scope="session")
def programs(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder of those in programs/. The guest has no compiler, so it gets them ready built."""
    if IN_GUEST:
        return Path(os.environ["PERFLOOM_PROGRAMS"])
    folder = tmp_path_factory.mktemp("programs")
    subprocess.run(["sh", Path(__file__).parent / "programs/build.sh", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def loop(programs: Path) -> Callable[[int], list[str]]:
    """Gives the command that runs a number of rounds."""
    return lambda rounds: [str(programs / "loop"), f"{rounds:012}"]
