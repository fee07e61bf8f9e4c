"""Presets that only the real libpapi, loaded at run time, can define."""

import os
import tempfile

import pytest

from profiler import profiler

from .machine import instructions, ordinary_user, perfloom, setting, stat_json

pytestmark = pytest.mark.guest

# The emulated PMU has none of the events in PAPI's own tables but instructions and cycles. So PAPI
# gets a table in which other presets are made of those two.
TABLE = """\
CPU,arm_n1
PRESET,PAPI_TOT_IIS,NOT_DERIVED,INST_RETIRED
PRESET,PAPI_LST_INS,DERIVED_ADD,INST_RETIRED,CPU_CYCLES
PRESET,PAPI_RES_STL,DERIVED_SUB,CPU_CYCLES,INST_RETIRED
PRESET,PAPI_FP_OPS,DERIVED_POSTFIX,N0|N1|4|*|+|,INST_RETIRED,CPU_CYCLES
PRESET,PAPI_BR_INS,NOT_DERIVED,CPU_CYCLES
PRESET,PAPI_REF_CYC,NOT_DERIVED,CPU_CYCLES
PRESET,PAPI_L2_DCM,NOT_DERIVED,L2D_CACHE_REFILL
"""


@pytest.fixture(autouse=True)
def _table(monkeypatch):
    with tempfile.NamedTemporaryFile("w") as file, setting("perf_event_paranoid", 2):
        file.write(TABLE)
        file.flush()
        os.fchmod(file.fileno(), 0o644)  # An ordinary user reads it too.
        monkeypatch.setenv("PAPI_CSV_EVENT_FILE", file.name)
        yield


def test_the_reason_is_true_where_papi_turns_itself_off(loop):
    # At this level, which is Debian's default, PAPI defines no preset even for root.
    with setting("perf_event_paranoid", 3):
        events = stat_json("-e", "PAPI_TOT_IIS:u,instructions:u", "--", *loop(1000))["events"]
    assert events["PAPI_TOT_IIS:u"]["status"] == "unsupported"
    assert "paranoid" in events["PAPI_TOT_IIS:u"]["note"]


def test_sums_differences_and_weights_are_exact(loop):
    multiples = {"PAPI_TOT_IIS:u": 1, "PAPI_LST_INS:u": 3, "PAPI_RES_STL:u": 1, "PAPI_FP_OPS:u": 9}
    events = stat_json("-e", ",".join(multiples), "--", *loop(1000))["events"]
    assert {name: (event["count"], event["status"]) for name, event in events.items()} == {
        name: (multiple * instructions(1000), "exact") for name, multiple in multiples.items()
    }


@pytest.mark.parametrize("name", ["PAPI_BR_INS:u", "PAPI_REF_CYC:u"])
def test_papi_stands_in_for_a_generic_event_that_the_pmu_lacks(loop, name):
    events = stat_json("-e", name, "--", *loop(1000))["events"]
    assert events[name]["count"] == 2 * instructions(1000)


def test_a_preset_that_is_undefined_or_not_implemented_is_unsupported(loop):
    events = stat_json("-e", "PAPI_FDV_INS,PAPI_L2_DCM,PAPI_TOT_INS:u", "--", *loop(1000))["events"]
    assert [event["count"] for event in events.values()] == [None, None, instructions(1000)]
    assert "PAPI has no definition for this CPU" in events["PAPI_FDV_INS"]["note"]
    assert events["PAPI_L2_DCM"]["status"] == "unsupported"


def test_presets_of_a_group_share_their_counters(loop):
    """Apart, they would need nine of the PMU's seven."""
    multiples = {"PAPI_LST_INS": 3, "PAPI_RES_STL": 1, "PAPI_FP_OPS": 9, "PAPI_TOT_IIS": 1}
    multiples |= {"PAPI_BR_INS": 2, "INST_RETIRED": 1}
    group = "{" + ",".join(multiples) + "}:u"
    events = stat_json("-e", group, "--", *loop(1000))["events"]
    assert [(event["count"], event["status"]) for event in events.values()] == [
        (multiple * instructions(1000), "exact") for multiple in multiples.values()
    ]


def test_all_that_share_a_counter_say_that_it_fell_back_to_user_mode(loop):
    names = ["PAPI_LST_INS", "PAPI_FP_OPS"]
    with ordinary_user(2):
        data = profiler(loop(1000), [names]).run()
    assert data[-1] == [3 * instructions(1000), 9 * instructions(1000)]
    assert data.user_only == names


def test_a_split_keeps_the_parts_of_a_preset_together_and_names_those_that_share(loop):
    first = "PAPI_LST_INS:u,PAPI_FP_OPS:u,PAPI_LST_INS:k,PAPI_LST_INS:uk"
    rest = "PAPI_LST_INS,PAPI_RES_STL:u"
    result = perfloom("stat", "-e", f"{{{first},{rest}}}", "--", *loop(1))
    assert result.returncode == 125
    assert "its 8 hardware events" in " ".join(result.stderr.split())
    assert result.stderr.split()[-1] == f"{{{first}}},{{{rest}}}"
