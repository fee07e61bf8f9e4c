"""Which launcher gives the rank, where one runs under another or under a batch system's shell.

Slurm is played by a process with the title and the variables of Slurm 22.05's slurmstepd.
"""

import itertools
import os
import shlex
from pathlib import Path

import pytest
from helpers import PATIENCE, PERFLOOM, output_of, python
from mpi_helpers import MPIS, OPTIONS, mpi_tool, mpiexec

from profiler import load

pytestmark = pytest.mark.usefixtures("in_tmp_path")

RECORD = [*PERFLOOM, "record", "-e", "page-faults"]
WHO = python(
    "import os; from profiler._base import rank_environment as l\n"
    "os.write(1, f'{l.rank()} {l.size()} {l.identity()}\\n'.encode())"
)


def step(rank, size, job, number=0):
    figures = {"PROCID": rank, "NTASKS": size, "STEP_NUM_TASKS": size, "STEP_ID": number}
    return {f"SLURM_{name}": value for name, value in (figures | {"JOB_ID": job}).items()}


#: For a rank, the number of ranks and a job.
VARIABLES = {
    "openmpi": lambda rank, size, job: {
        "OMPI_COMM_WORLD_RANK": rank,
        "OMPI_COMM_WORLD_SIZE": size,
        "PMIX_RANK": rank,
        "PMIX_NAMESPACE": job,
    },
    "prrte": lambda rank, size, job: {"PMIX_RANK": rank, "PMIX_NAMESPACE": f"prterun@{job}"},
    "pmi": lambda rank, size, job: {"PMI_RANK": rank, "PMI_SIZE": size, "PMI_JOBID": job},
    "mvapich": lambda rank, size, job: {
        "MV2_COMM_WORLD_RANK": rank,
        "MV2_COMM_WORLD_SIZE": size,
        "MPIRUN_ID": job,
    },
    "slurm": step,
    "slurm-pmi2": lambda rank, size, job: (
        step(rank, size, job) | {"PMI_RANK": rank, "PMI_SIZE": size, "PMI_JOBID": f"{job}.0"}
    ),
    "slurm-pmix": lambda rank, size, job: (
        step(rank, size, job) | {"PMIX_RANK": rank, "PMIX_NAMESPACE": f"slurm.pmix.{job}.0"}
    ),
}


def as_env(variables):
    return os.environ | {name: str(value) for name, value in variables.items()}


def launched(variables, command, title="launcher"):
    """By a parent of its own. Slurm's daemon has nothing of the environment that it hands on."""
    given = as_env(variables) if title.startswith("slurmstepd") else variables
    words = ["env", *(f"{name}={value}" for name, value in given.items()), *command]
    start = f'exec {"-c " * title.startswith("slurmstepd")}-a "$0" bash -c \'"$@"; exit\' - "$@"'
    return ["bash", "-c", start, title, *words]


def by(name, rank, size, job, command):
    title = f"slurmstepd: [{job}.0]" if name.startswith("slurm") else "launcher"
    return launched(VARIABLES[name](rank, size, job), command, title)


@pytest.mark.parametrize(("outer", "inner"), [*itertools.product(VARIABLES, repeat=2)])
def test_the_innermost_launcher_gives_the_rank_the_size_and_the_job(outer, inner):
    rank, size, job = output_of(by(outer, 5, 8, 111, by(inner, 1, 3, 222, WHO))).split(maxsplit=2)
    assert (rank, size) == ("1", "None" if inner == "prrte" else "3")
    assert ("222" in job, "111" in job) == (True, False)


def assert_whole(result, size):
    assert result.returncode == 0, result.stderr
    recording = load("run.loom")
    assert (list(recording.ranks), recording.complete) == ([*range(size)], True)
    assert not os.path.exists("run.loom.old")


@pytest.mark.parametrize(
    ("mpi", "outer"),
    [("mpich", name) for name in ("openmpi", "prrte", "slurm-pmi2", "slurm-pmix")]
    + [("openmpi", "pmi"), ("openmpi", "slurm-pmix")],
)
def test_a_real_launcher_wins_over_what_it_inherits(mpi, outer):
    variables = VARIABLES[outer](0, 2, 7)
    variables.pop("SLURM_JOB_ID", None)  # Or the launcher would ask Slurm for its hosts.
    assert_whole(mpiexec(2, [*RECORD, "true"], env=as_env(variables), mpi=mpi), 2)


@pytest.mark.parametrize(("outer", "inner"), [MPIS, MPIS[::-1], ("mpich", "mpich")])
def test_one_real_launcher_inside_another(outer, inner):
    nested = [mpi_tool("mpiexec", inner), *OPTIONS[inner], "-n", "3", *RECORD, "true"]
    assert_whole(mpiexec(1, ["sh", "-c", shlex.join(nested)], mpi=outer), 3)


def test_mpich_with_a_port_in_place_of_a_descriptor():
    assert_whole(mpiexec(2, ["-pmi-port", *RECORD, "true"], mpi="mpich"), 2)


TWICE = "; ".join(shlex.join([*RECORD, "echo", word]) for word in ("first", "second"))


def assert_no_ranks():
    for path, word in ("run.loom.old", "first"), ("run.loom", "second"):
        recording = load(path)
        assert (recording.command[-1], recording.complete) == (word, True)
        assert not list(Path(path).glob("launch-*"))


@pytest.mark.parametrize(
    ("title", "variables"),
    [
        ("slurmstepd: [7.batch]", {"SLURM_PROCID": 0, "SLURM_NTASKS": 4, "SLURM_JOB_ID": 7}),
        ("slurmstepd: [7.batch]", VARIABLES["slurm-pmix"](0, 4, 6) | {"SLURM_JOB_ID": 7}),
        ("slurmstepd: [7.batch]", VARIABLES["openmpi"](2, 4, 6) | step(0, 4, 7)),
        ("unseen", {"SLURM_PROCID": 0, "SLURM_NTASKS": 4, "SLURM_JOB_ID": 7}),
        ("unseen", step(0, 4, 7, 4294967290)),
        ("unseen", VARIABLES["slurm-pmi2"](0, 4, 7) | {"SLURM_PTY_PORT": 4711}),
    ],
)
def test_the_commands_of_a_batch_systems_script_or_shell_are_no_ranks(title, variables):
    output_of(launched(variables, ["sh", "-c", TWICE], title))
    assert_no_ranks()


@pytest.mark.parametrize("name", ["slurm", "slurm-pmi2", "slurm-pmix"])
def test_what_is_typed_into_the_shell_of_srun_is_no_rank_but_its_steps_are(at_terminal, name):
    variables = VARIABLES[name](0, 4, 7) | {"SLURM_PTY_PORT": 4711}
    shell, keyboard = at_terminal(launched(variables, ["bash", "--norc"], "slurmstepd: [7.0]"))
    inner = launched(variables | step(0, 2, 7, 1), WHO, "slurmstepd: [7.1]")
    Path("step").write_text(shlex.join(inner))
    keyboard.write(f"{TWICE}; sh step >who; exit\n".encode())
    assert shell.wait(PATIENCE) == 0
    assert_no_ranks()
    assert Path("who").read_text().split()[:2] == ["0", "2"]


def test_a_program_that_srun_starts_on_a_terminal_is_a_rank(at_terminal):
    variables = step(0, 4, 7) | {"SLURM_PTY_PORT": 4711}
    script = ["sh", "-c", f"{shlex.join(WHO)} >who; exit"]
    task, _ = at_terminal(launched(variables, script, "slurmstepd: [7.0]"))
    assert task.wait(PATIENCE) == 0
    assert Path("who").read_text().split()[:2] == ["0", "4"]
