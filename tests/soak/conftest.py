"""How long the stress lasts, and its seed."""

import random
from pathlib import Path

import pytest
from fixture_programs import *  # noqa: F403
from isolation import *  # noqa: F403

LONG_TIMEOUT = 7200
SEED = pytest.StashKey[int]()


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run tests/soak at its full length")
    parser.addoption("--soak-seed", type=int, help="repeat the random choices of tests/soak")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: runs only with --long")
    chosen = config.getoption("--soak-seed")
    usual = random.randrange(10**9) if config.getoption("--long") else 1
    config.stash[SEED] = usual if chosen is None else chosen


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]
    for item in items:
        if item.path.parent == Path(__file__).parent:
            # Python 3.12 warns of a fork beside threads, which is what some of these are about.
            item.add_marker(pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"))
            if config.getoption("--long"):
                item.add_marker(pytest.mark.timeout(LONG_TIMEOUT))


@pytest.fixture
def amount(request):
    """amount(20, 1000) is the first in the short form, and the second in the long one."""
    return lambda short, long: long if request.config.getoption("--long") else short


@pytest.fixture
def chance(request):
    """The test's random numbers. pytest shows what is printed here if the test fails."""
    seed = request.config.stash[SEED]
    print(f"To make the same choices again: --soak-seed {seed}")
    return random.Random(f"{seed} {request.node.name}")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(stops_service):
    """Any of these tests may record, or start the service."""
