"""A program with a sanitizer runs under `--calls` as it does alone, and has its calls recorded."""

import os
import sys

import pytest
from call_helpers import counts, functions, record
from helpers import output_of, perfloom
from mpi_helpers import MPIS, mpi_tool
from native_helpers import compiled, installed

pytestmark = pytest.mark.usefixtures("in_tmp_path")

#: It is free of faults, and makes the tracer open, flush and close lanes in threads and in a fork.
SOUND = """
    static jmp_buf place;
    static void jumps(void) { longjmp(place, 1); }
    static void *work(void *unused) { fib(20); return unused; }
    int main(void) {
        pthread_t threads[3];
        int status = 0;
        if (!setjmp(place)) jumps();
        if (fork() == 0) exit(fib(5) != 5);
        wait(&status);
        for (int round = 0; round < 2; round++) {
            for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, work, NULL);
            for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
        }
        return status != 0;
    }
"""
OVERFLOW = "int main(int count, char **words) { return ((volatile char *)malloc(4))[3 + count]; }"


def sanitized(code, compiler, flags, **how):
    options = f"-fsanitize={flags}".split()
    if "-shared-libsan" in options:
        folder = output_of([installed(compiler), "-print-runtime-dir"]).strip()
        options.append(f"-Wl,-rpath,{folder}")
    # Older runtimes can't cope with as much randomness in addresses as newer kernels have.
    return ["setarch", "-R", *compiled(code, *options, compiler=compiler, **how)]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "address,undefined"),
        ("gcc", "address -static-libasan"),
        ("gcc", "thread"),
        ("gcc", "thread -static-libtsan"),
        ("gcc", "leak"),
        ("clang", "address,undefined"),
        ("clang", "address -shared-libsan"),
        ("clang", "thread"),
        ("clang", "memory"),
    ],
)
def test_a_sound_program_gets_no_report_and_has_its_calls(compiler, flags):
    command = sanitized(SOUND, compiler, flags)
    result = record(command, "--call-events", "page-faults")
    assert (result.returncode, "Sanitizer" in result.stderr) == (0, False), result.stderr
    assert counts(functions()) == {"main": 1, "jumps": 1, "work": 6, "fib": 6 * 21891 + 15}


@pytest.mark.parametrize("preloads", [False, True])
def test_a_descendant_with_options_of_its_own_still_has_its_fault_found(preloads):
    code = f'const char *__asan_default_options(void) {{ return "symbolize=0"; }}\n{OVERFLOW}'
    command = sanitized(code, "gcc", "address", is_instrumented=False)
    runtime = output_of(["gcc", "-print-file-name=libasan.so"]).strip()
    theirs = runtime if preloads else ""
    script = f'ASAN_OPTIONS=exitcode=42 LD_PRELOAD="$LD_PRELOAD {theirs}" "$@"'
    result = record(["sh", "-c", script, "sh", *command])
    assert (result.returncode, "heap-buffer-overflow" in result.stderr) == (42, True)


def test_the_tracers_locks_hide_no_race():
    code = """
        static volatile int shared;
        static void *early(void *unused) { shared = 1; fib(20); return unused; }
        static void late(void) { fib(20); shared = 2; }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, early, NULL);
            usleep(NAP);
            late();
            pthread_join(thread, NULL);
        }
    """
    command = sanitized(code, "gcc", "thread")
    assert record(command).stderr.count("WARNING: ThreadSanitizer") == 1


def test_python_may_run_with_a_preloaded_sanitizer():
    runtime = output_of(["gcc", "-print-file-name=libasan.so"]).strip()
    script = f'ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD={runtime}:$LD_PRELOAD "$@"'
    program = [sys.executable, "-c", "def leaf(): pass\nleaf()"]
    assert record(["setarch", "-R", "sh", "-c", script, "sh", *program]).returncode == 0
    assert functions()["__main__:leaf"].calls == 1


@pytest.mark.parametrize("mpi", MPIS)
def test_the_library_for_mpi_leaves_sanitized_helpers_alone(mpi):
    env = os.environ | {"MPICC": mpi_tool("mpicc", mpi)}
    for compiler, flags in ("gcc", "address"), ("clang", "memory"):
        command = sanitized(SOUND, compiler, flags, is_instrumented=False)
        result = perfloom("record", "--mpi", "--", *command, env=env)
        assert (result.returncode, "Sanitizer" in result.stderr) == (0, False), result.stderr
