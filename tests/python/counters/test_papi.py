"""PAPI's names and codes, against PAPI's own header and library."""

import json
import os
import re
import sys

import pytest
from helpers import CHECKOUT, execute, needs_no_pmu, output_of, perfloom

from profiler import ProfilerWarning, UnknownEventError, list_events, profiler

needs_papi = pytest.mark.skipif(
    execute(["cc", "-E", "-"], input="#include <papi.h>").returncode != 0,
    reason="PAPI's header is not installed (libpapi-dev)",
)


def run_c(tmp_path, body, *options):
    source = "#include <papi.h>\n#include <stddef.h>\n#include <stdio.h>\n"
    source += f'#include "workload/events/libpapi.h"\nint main(void) {{ {body} }}'
    output_of(["cc", "-xc", "-", f"-I{CHECKOUT}", "-o", tmp_path / "check", *options], input=source)
    return output_of([tmp_path / "check"])


@needs_papi
def test_every_code_is_the_one_in_papis_header(tmp_path):
    presets = [event for event in list_events("PAPI_") if event.pmu == "papi"]
    assert len(presets) == 108
    body = "".join(f'printf("0x%x\\n", (unsigned){event.name});' for event in presets)
    ours = [re.search(r"0x\w+", event.description)[0] for event in presets]
    assert ours == run_c(tmp_path, body).split()


@needs_papi
def test_our_copy_of_papis_struct_has_its_layout(tmp_path):
    pairs = {"count": "count", "derived": "derived", "postfix": "postfix", "names": "name"}
    body = "".join(
        f'printf("%d", offsetof(struct loom_papi_info, {ours}) == '
        f"offsetof(PAPI_event_info_t, {theirs}));"
        for ours, theirs in pairs.items()
    )
    body += 'printf("%d", sizeof(struct loom_papi_info) >= sizeof(PAPI_event_info_t));'
    assert run_c(tmp_path, body) == "11111"


@pytest.mark.filterwarnings("ignore::profiler.ProfilerWarning")
@pytest.mark.parametrize("name", ["papi_tot_ins", "0x80000032", "2147483698", "-2147483598"])
def test_a_preset_by_name_or_code_is_the_generic_event(name):
    data = profiler(["true"], ["task-clock", ["PAPI_TOT_CYC", name]]).run()
    assert "ipc" in data.metrics


@needs_no_pmu
def test_presets_without_a_pmu_are_unsupported_and_not_zero():
    with pytest.warns(ProfilerWarning, match="PAPI_TOT_INS, PAPI_FP_OPS: .* no hardware PMU"):
        data = profiler(["true"], ["PAPI_TOT_INS", "PAPI_FP_OPS", "task-clock"]).run()
    assert data[-1][:2] == [None, None]


def test_a_misspelt_preset_gets_the_nearest():
    with pytest.raises(UnknownEventError, match="nearest names are: PAPI_L2_DCM"):
        profiler(["true"], ["PAPI_L2_DCMM"]).run()


def test_native_spellings_work(workload):
    names = ["page-faults", "perf::PAGE-FAULTS", "perf::PERF_COUNT_SW_PAGE_FAULTS"]
    assert len(set(profiler(workload("pages", 100), names).run()[-1])) == 1


@pytest.fixture
def with_presets(tmp_path):
    """libpapi reads its definitions from this file, so they can be made of software events."""
    body = """
        PAPI_library_init(PAPI_VER_CURRENT);
        const PAPI_component_info_t *cpu = PAPI_get_component_info(0);
        for (int i = 0; !cpu->disabled && cpu->pmu_names[i]; i++)
            printf("CPU,%s\\n", cpu->pmu_names[i]);
    """
    pmus = run_c(tmp_path, body, "-lpapi")
    if not pmus:
        pytest.skip("PAPI does not know this CPU")
    both = "perf::PAGE-FAULTS,perf::MINOR-FAULTS"
    (tmp_path / "presets.csv").write_text(
        f"{pmus}PRESET,PAPI_L3_TCM,NOT_DERIVED,perf::PAGE-FAULTS\n"
        f"PRESET,PAPI_L2_ICM,DERIVED_ADD,{both}\n"
        f"PRESET,PAPI_L2_TCM,DERIVED_SUB,{both}\n"
        f"PRESET,PAPI_FP_OPS,DERIVED_POSTFIX,N0|N1|4|*|+|,{both}\n"
        f"PRESET,PAPI_DP_OPS,DERIVED_POSTFIX,N0|N1|/|,{both}\n"
    )
    return os.environ | {"PAPI_CSV_EVENT_FILE": str(tmp_path / "presets.csv")}


@needs_papi
def test_presets_are_counted_as_libpapi_defines_them(workload, with_presets):
    names = "faults,minor-faults,PAPI_L3_TCM,PAPI_L2_ICM,PAPI_L2_TCM,PAPI_FP_OPS,PAPI_DP_OPS"
    result = perfloom("stat", "--json", "-e", names, *workload("pages", 1000), env=with_presets)
    events = json.loads(result.stderr)["events"]
    faults, minor, *derived = (event["count"] for event in events.values())
    assert minor > 1000
    assert derived == [faults, faults + minor, faults - minor, faults + 4 * minor, None]
    assert "rate or a ratio" in events["PAPI_DP_OPS"]["note"]


@needs_papi
def test_a_counter_is_shared_by_many_and_too_many_are_refused(with_presets):
    def run(times):
        return perfloom("stat", "-e", ",".join(["PAPI_L3_TCM"] * times), "true", env=with_presets)

    assert run(80).returncode == 0
    assert "Name each of them once" in run(81).stderr


@needs_papi
def test_a_preset_that_shares_its_counter_triggers_rows(workload, with_presets):
    code = f"""
from profiler import profiler
events = ["task-clock", "PAPI_L2_ICM", "PAPI_L3_TCM"]
data = profiler({list(map(str, workload("pages", 3000)))}, events).run(every=("PAPI_L3_TCM", 1000))
print([row[2] for row in data][:3])
"""
    assert output_of([sys.executable, "-c", code], env=with_presets).strip() == "[1000, 2000, 3000]"
