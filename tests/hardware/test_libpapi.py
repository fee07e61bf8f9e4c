"""Presets that only the real libpapi, loaded at run time, can define."""

import pytest

from .machine import instructions, perfloom, setting, stat_json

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
PRESET,PAPI_L2_DCM,NOT_DERIVED,L2D_CACHE_REFILL
"""


@pytest.fixture(autouse=True)
def _table(tmp_path, monkeypatch):
    (tmp_path / "presets.csv").write_text(TABLE)
    monkeypatch.setenv("PAPI_CSV_EVENT_FILE", str(tmp_path / "presets.csv"))
    with setting("perf_event_paranoid", 2):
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


def test_papi_stands_in_for_a_generic_event_that_the_pmu_lacks(loop):
    events = stat_json("-e", "PAPI_BR_INS:u", "--", *loop(1000))["events"]
    assert events["PAPI_BR_INS:u"]["count"] == 2 * instructions(1000)


def test_a_preset_that_is_undefined_or_not_implemented_is_unsupported(loop):
    events = stat_json("-e", "PAPI_FDV_INS,PAPI_L2_DCM,PAPI_TOT_INS:u", "--", *loop(1000))["events"]
    assert [event["count"] for event in events.values()] == [None, None, instructions(1000)]
    assert "PAPI has no definition for this CPU" in events["PAPI_FDV_INS"]["note"]
    assert events["PAPI_L2_DCM"]["status"] == "unsupported"


def test_a_split_keeps_the_parts_of_a_preset_together(loop):
    result = perfloom("stat", "-e", "{" + ",".join(["PAPI_LST_INS"] * 4) + "}", "--", *loop(1))
    assert result.returncode == 125
    assert result.stderr.split()[-1] == "{PAPI_LST_INS,PAPI_LST_INS,PAPI_LST_INS},{PAPI_LST_INS}"
