"""What is preloaded for native calls leaves a program its own libraries."""

import os
from pathlib import Path

import pytest
from call_helpers import counts, functions, record, recorded
from helpers import execute, output_of
from native_helpers import compiled
from region_helpers import FAULTS

from profiler import ProfilerWarning, load
from profiler._base.paths import inside

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SHARED = "-shared", "-fPIC"
LOADS = """
    int main(int count, char **paths) {
        for (int i = 1; i < count; i++) {
            void *library = dlopen(paths[i], RTLD_LAZY);
            if (((int (*)(void))dlsym(library, "run"))() != 42) return i;
            dlclose(library);
        }
    }
"""


@pytest.mark.parametrize(
    ("name", "function"), [("libpfm.so.4", "pfm_initialize"), ("libz.so.1", "crc32")]
)
def test_a_library_that_the_program_brings_along_is_the_one_that_it_gets(name, function):
    compiled(f"int {function}(void) {{ return 42; }}", *SHARED, f"-Wl,-soname,{name}", output=name)
    code = f"int {function}(void); int run(void) {{ return {function}(); }}"
    compiled(code, *SHARED, name, "-Wl,-rpath,$ORIGIN", output="plugin.so")
    assert counts(recorded([*compiled(LOADS), "./plugin.so"]))[function] == 1


def test_a_program_that_uses_musl_runs_beside_one_that_is_traced():
    other = compiled(
        'int main(void) { puts("musl"); }',
        compiler="musl-gcc",
        output="other",
        is_instrumented=False,
    )
    traced = compiled("int main(void) { return fib(1) != 1; }")
    result = record(["sh", "-c", f"{other[0]} && {traced[0]}"])
    assert (result.returncode, result.stdout, "Error" in result.stderr) == (0, "musl\n", False)
    assert functions()["main"].calls == 1


@pytest.mark.skipif(
    not os.path.exists("/lib/ld-linux.so.2"), reason="no 32-bit loader is installed"
)
@pytest.mark.skipif(not os.path.exists(inside("lib/i686")), reason="this build has no lib/i686")
def test_a_32_bit_program_hears_nothing_from_its_loader_and_its_calls_are_named_as_missing():
    """It needs no 32-bit C library to be built. It goes on as a program of 64 bits."""
    Path("old.c").write_text("""
        void __cyg_profile_func_enter(void *function, void *caller) {}
        void start(void **stack) {
            char **argv = (char **)stack + 2;
            __asm__ volatile("int $0x80" : : "a"(11), "b"(*argv), "c"(argv), "d"(argv + 2));
        }
        __asm__(".globl _start; _start: push %esp; call start");
    """)
    output_of(["cc", "-m32", "-nostdlib", "-fPIE", "-pie", "old.c", "-o", "old"])
    if execute(["sh", "-c", "./old /bin/true"]).returncode:
        pytest.skip("this kernel runs no 32-bit programs")
    result = record(["./old", *compiled("int main(void) { return fib(1) != 1; }")])
    assert (result.returncode, "ld.so" in result.stderr) == (0, False)
    with pytest.warns(ProfilerWarning, match="old.*The calls of its native code are missing"):
        assert load("run.loom").calls["main"].calls == 1


def test_libpfm_is_loaded_for_an_event_that_needs_it():
    event = f"perf::{FAULTS.upper()}:u=1"
    found = recorded(compiled("int main(void) { return fib(5) != 5; }"), "--call-events", event)
    assert found["main"].status == {event: "exact"}


def test_each_catch_reaches_the_runtime_of_its_own_library():
    """Another runtime would not know of the exception that is thrown again."""
    code = """
        extern "C" int run() {
            try { try { throw 42; } catch (...) { throw; } } catch (int answer) { return answer; }
        }
    """
    how = {"compiler": "g++", "is_instrumented": False}
    compiled(code, *SHARED, output="shared.so", **how)
    compiled(code, *SHARED, "-static-libstdc++", "-Wl,--hash-style=sysv", output="own.so", **how)
    loads = compiled(LOADS, is_instrumented=False)
    assert record([*loads, *["./own.so", "./shared.so"] * 2]).returncode == 0
    fixed = compiled(f"{code} int main() {{ return run() != 42; }}", "-fno-pie", "-no-pie", **how)
    assert record(fixed).returncode == 0


def test_a_program_may_have_hooks_of_its_own():
    code = """
        static jmp_buf place;
        static int calls;
        #define HOOK __attribute__((no_instrument_function)) void
        HOOK __cyg_profile_func_enter(void *function, void *caller) { calls++; }
        HOOK __cyg_profile_func_exit(void *function, void *caller) {}
        int main(void) { if (!setjmp(place)) longjmp(place, 1); return calls != 1; }
    """
    assert record(compiled(code, "-rdynamic")).returncode == 0
