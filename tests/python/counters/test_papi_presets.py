"""The presets of each x86 CPU, against the table that the installed PAPI ships.

libpfm4 and libpapi are told which CPU to assume, and nothing is counted.
"""

import operator
import os
import platform
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from helpers import CHECKOUT, PARANOID, output_of

TABLES = sorted(Path("/usr/share/papi").rglob("papi_events.csv"))
pytestmark = [
    pytest.mark.skipif(not TABLES, reason="PAPI's table is not installed (libpapi-dev)"),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="libpfm4 has no x86 tables here"),
]
needs_libpapi = pytest.mark.skipif(PARANOID > 2, reason="libpapi turns itself off at this level")

RAW = 4
# What Linux 6.12 makes of its generic events, from arch/x86/events. LLC events are left out: they
# need the offcore registers, and no preset of PAPI's is the same.
INTEL = {
    "cycles": 0x3C,
    "instructions": 0xC0,
    "ref-cycles": 0x300,
    "branches": 0xC4,
    "branch-misses": 0xC5,
    "cache-references": 0x4F2E,
    "cache-misses": 0x412E,
}
SANDY_BRIDGE = INTEL | {
    "L1-dcache-load-misses": 0x151,
    "L1-icache-load-misses": 0x280,
    "iTLB-load-misses": 0x185,
}
# For Sandy Bridge itself, libpfm4 gives the same events other unit masks.
OTHER_MASKS = {
    "branches": 0x4C4,
    "branch-misses": 0x4C5,
    "cache-references": 0x22E,
    "cache-misses": 0x12E,
}
SKYLAKE = SANDY_BRIDGE | {"L1-icache-load-misses": 0x283, "iTLB-load-misses": 0xE85}
AMD = {"cycles": 0x76, "instructions": 0xC0, "branches": 0xC2, "branch-misses": 0xC3}
ZEN = AMD | {"L1-icache-loads": 0x80, "dTLB-loads": 0xFF45, "iTLB-loads": 0x84}
KERNEL_CODES = {
    **dict.fromkeys(["nhm", "wsm", "slm", "knl"], INTEL),
    **dict.fromkeys(["snb", "snb_ep"], SANDY_BRIDGE | OTHER_MASKS),
    **dict.fromkeys(["ivb", "ivb_ep", "hsw", "hsw_ep", "bdw", "bdw_ep"], SANDY_BRIDGE),
    **dict.fromkeys(["skl", "skx", "clx", "icx"], SKYLAKE),
    **dict.fromkeys(["amd64_fam10h_istanbul", "amd64_fam15h_interlagos"], AMD),
    # The kernel sets all eight unit masks, and PAPI those that the CPU has.
    "amd64_fam17h_zen1": ZEN | {"iTLB-load-misses": 0x785},
    "amd64_fam17h_zen2": ZEN | {"iTLB-load-misses": 0x785},
    "amd64_fam19h_zen3": ZEN | {"iTLB-load-misses": 0xF85},
}
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def weights_of(kind, fields):
    """Pairs each native event of a definition with its weight."""
    if kind != "DERIVED_POSTFIX":
        others = {"DERIVED_SUB": -1}.get(kind, 1)
        return [(name, others if index else 1) for index, name in enumerate(fields)]
    formula, *names = fields
    stack = []
    for token in filter(None, formula.split("|")):
        if token in OPERATIONS:
            stack[-2:] = [OPERATIONS[token](*stack[-2:])]
        else:
            stack.append(np.eye(len(names))[int(token[1:])] if token[0] == "N" else int(token))
    return list(zip(names, stack[0], strict=True))


@pytest.fixture(scope="module")
def table():
    """For each CPU and preset, the kind of definition and its fields."""
    presets, cpus, was_cpu = defaultdict(dict), [], False
    for line in TABLES[-1].read_text().splitlines():
        tag, *fields = (field.strip() for field in line.split(","))
        if tag == "CPU":
            cpus, was_cpu = [*(cpus if was_cpu else []), fields[0]], True
        elif tag == "PRESET":
            was_cpu = False
            terms = [f for f in fields[2:] if f and not re.match("NOTE|[LS]DESC|['\"]", f)]
            for cpu in cpus:
                presets[cpu][fields[0]] = fields[1], terms
    return presets


@pytest.fixture(scope="module")
def resolve(tmp_path_factory):
    """Gives for each name its counters with their weights, or else the reason."""
    folder = tmp_path_factory.mktemp("resolve")
    (folder / "bus/event_source/devices/cpu").mkdir(parents=True)
    (folder / "bus/event_source/devices/cpu/type").write_text(f"{RAW}\n")
    sources = [CHECKOUT / "tests/fixtures/resolve.c", *CHECKOUT.glob("workload/events/*.c")]
    sources += CHECKOUT.glob("workload/base/*.c")
    flags = ["-D_GNU_SOURCE", f"-I{CHECKOUT}", "-ffunction-sections", "-fdata-sections", "-pthread"]
    flags += ["-Wl,--gc-sections,--wrap=dlopen", "-lpfm", "-lz", "-ldl"]
    output_of(["cc", *sources, *flags, "-o", folder / "resolve"])

    def counters(line):
        found = Counter()
        for *code, weight in (map(int, word.split(":")) for word in line.split()):
            found[tuple(code)] += weight
        return found

    def run(cpu, names, **variables):
        env = os.environ | {"SYSFS": str(folder), "LIBPFM_FORCE_PMU": cpu} | variables
        lines = output_of([folder / "resolve", *names], env=env).splitlines()
        found = [line[1:] if line.startswith("!") else counters(line) for line in lines]
        return dict(zip(names, found, strict=True))

    return run


def differences(resolve, table, cpu, **variables):
    """Returns the presets that are not PAPI's, those that are refused, and how many are right."""
    definitions = {preset: weights_of(*fields) for preset, fields in table[cpu].items()}
    natives = resolve(cpu, sorted({name for terms in definitions.values() for name, _ in terms}))
    generic = resolve(cpu, list(KERNEL_CODES[cpu]))
    codes = {next(iter(generic[name])): code for name, code in KERNEL_CODES[cpu].items()}

    def as_programmed(terms):
        """Without the bits for modes, interrupt and enable, which the kernel sets itself."""
        found = Counter()
        for counters, weight in terms:
            for counter, times in counters.items():
                kind, config, config1 = (RAW, codes[counter], 0) if counter in codes else counter
                found[kind, config & ~0x530000, config1] += weight * times
        return {counter: weight for counter, weight in found.items() if weight}

    wrong, refused, right = {}, {}, 0
    for preset, ours in resolve(cpu, list(definitions), **variables).items():
        terms = [(natives[name], weight) for name, weight in definitions[preset]]
        if any(isinstance(counters, str) for counters, _ in terms):
            continue  # PAPI does not have it either, with this libpfm4.
        if isinstance(ours, str):
            refused[preset] = ours
        elif as_programmed([(ours, 1)]) == as_programmed(terms):
            right += 1
        else:
            wrong[preset] = ours, definitions[preset]
    return wrong, refused, right


@needs_libpapi
@pytest.mark.parametrize("cpu", KERNEL_CODES)
def test_every_preset_is_what_papi_counts(resolve, table, cpu):
    wrong, refused, right = differences(resolve, table, cpu)
    assert (wrong, refused) == ({}, {})
    assert right > 12


@pytest.mark.parametrize("cpu", KERNEL_CODES)
def test_without_libpapi_a_preset_is_what_papi_counts_or_is_refused(resolve, table, cpu):
    wrong, refused, right = differences(resolve, table, cpu, LIBPAPI="")
    assert wrong == {}
    assert all("Install PAPI" in reason for reason in refused.values())
    assert right >= 3


@pytest.mark.parametrize(
    ("cpu", "presets"),
    [
        ("skx", "BR_INS BR_MSP L1_DCM L1_ICM L1_TCM L3_TCM L3_TCA L3_LDM"),
        ("icx", "BR_INS BR_MSP L1_DCM L1_ICM L1_TCM L3_TCM L3_TCA L3_LDM"),
        ("amd64_fam19h_zen3", "BR_INS BR_MSP TLB_DM TLB_IM"),
    ],
)
def test_the_common_presets_need_no_libpapi(resolve, cpu, presets):
    found = resolve(cpu, [f"PAPI_{name}" for name in presets.split()], LIBPAPI="")
    assert [reason for reason in found.values() if isinstance(reason, str)] == []


@needs_libpapi
def test_a_preset_that_papi_does_not_define_is_the_kernels_nearest_event(resolve, table):
    assert "PAPI_L3_STM" not in table["skx"]
    assert len(set(map(str, resolve("skx", ["PAPI_L3_STM", "LLC-store-misses"]).values()))) == 1


@needs_libpapi
@pytest.mark.parametrize("library", ["libpapi.so.5", "libpapi.so.5.7", "libpapi.so.7.2"])
def test_libpapi_is_found_by_each_name_that_it_has_had(resolve, library):
    assert len(resolve("skx", ["PAPI_DP_OPS"], LIBPAPI=library)["PAPI_DP_OPS"]) == 4


@needs_libpapi
def test_the_formulas_of_the_a64fx_divide_only_constants(resolve, table, tmp_path):
    kind, (formula, *_) = table["arm_a64fx"]["PAPI_DP_OPS"]
    natives = ["FP_ARITH:128B_PACKED_DOUBLE", "FP_ARITH:SCALAR_DOUBLE"]
    file = tmp_path / "presets.csv"
    file.write_text(f"CPU,skx\nPRESET,PAPI_DP_OPS,{kind},{formula},{','.join(natives)}\n")
    found = resolve("skx", ["PAPI_DP_OPS"], PAPI_CSV_EVENT_FILE=str(file))
    assert "/" in formula
    assert list(found["PAPI_DP_OPS"].values()) == [4, 1]


def test_intels_architectural_events_are_counted_on_both_kinds_of_core(resolve, tmp_path):
    for name, kind, cpus in (("cpu_core", RAW, "0-1"), ("cpu_atom", 10, "2-3")):
        folder = tmp_path / "bus/event_source/devices" / name
        folder.mkdir(parents=True)
        (folder / "type").write_text(f"{kind}\n")
        (folder / "cpus").write_text(f"{cpus}\n")
    found = resolve("ix86arch", ["INSTRUCTION_RETIRED", "PAPI_L3_TCM"], SYSFS=str(tmp_path))
    assert [list(counters.values()) for counters in found.values()] == [[1, 1], [1, 1]]
