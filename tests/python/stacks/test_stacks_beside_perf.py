"""perf and perfloom sample the very same run of a real program."""

import shutil

import pytest
from helpers import execute
from real_programs import command, our_shares, perf_shares

from profiler import StackSampling, profiler

pytestmark = pytest.mark.alone


@pytest.mark.parametrize(
    ("name", "root"),
    [("xz", "lzma_code"), ("sqlite3", "sqlite3_step"), ("numpy", "Py_RunMain")],
)
def test_the_hottest_functions_have_perf_s_shares(tmp_path, name, root):
    data = tmp_path / "perf.data"
    perf = ["perf", "record", "-qNB", "-ecpu-clock", "-F3001", "-o", data]
    if not shutil.which("perf") or execute([*perf, "true"]).returncode:
        pytest.skip("perf does not run on this kernel")
    words = [*perf, *command(name, tmp_path, 2)]
    sampling = StackSampling("cpu-clock", frequency=2003, python=False)
    whole = profiler(words, ["task-clock"], stdout="/dev/null").run(stacks=sampling).stacks
    stacks = max(whole.per_process.values(), key=lambda part: part.weight)
    ours, theirs = our_shares(stacks), perf_shares(data, stacks)

    for key, share in theirs.most_common(5):
        # Five deviations of the two samplings, for runs that were too short for three points.
        noise = 5 * (share * (1 - share) * 1.7 / stacks.samples) ** 0.5
        assert ours[key] == pytest.approx(share, abs=max(0.03, noise)), key
        assert ours[key] > share / 3, key
    # OpenBLAS's kernels have no true unwind information.
    others = 1 - sum(share for (module, _), share in ours.items() if "openblas" in module)
    assert stacks[root].total > 0.9 * others
