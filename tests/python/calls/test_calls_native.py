"""Code that is compiled with -finstrument-functions."""

import os
import re
from pathlib import Path

import pytest
from call_helpers import NAP, app, counts, functions, recorded, run, unfinished
from helpers import output_of
from native_helpers import COMMON, FLAGS, compiled
from region_helpers import FAULTS, build, has_faults

pytestmark = pytest.mark.usefixtures("in_tmp_path")

LIBRARY = "int work(void (*back)(void)) { back(); return fib(10); }"
CALLS_LIBRARY = """
import ctypes
work = ctypes.CDLL("./libwork.so").work
def back(): nap()
def main(): work(ctypes.CFUNCTYPE(None)(back))
"""


def test_a_c_program_needs_only_the_flag():
    command = compiled("int main(void) { return fib(20) != 6765; }")
    found = recorded(command)
    assert counts(found) == {"main": 1, "fib": 21891}
    assert (found["fib"].file, found["fib"].line) == (command[0], None)
    assert counts(recorded(command, "--exclude", "f?b")) == {"main": 1}
    assert counts(recorded(command, "--no-native")) == {}


def test_a_stripped_function_is_named_by_its_offset():
    command = compiled("int main(void) { return fib(5) != 5; }", "-fPIE", "-pie")
    offset = int(re.search(r"(\w+) t fib\n", output_of(["nm", *command]))[1], 16)
    output_of(["strip", *command])
    assert counts(recorded(command))[f"app+{offset:#x}"] == 15


def test_cxx_is_demangled_and_its_exceptions_leave_calls():
    code = """
        namespace space { struct Thing { void fail(int n) { if (n) fail(n - 1); throw n; } }; }
        int main() { try { space::Thing().fail(3); } catch (int) { usleep(NAP); } }
    """
    found = recorded(compiled(code, compiler="g++"), "--include", "space::*,main")
    assert counts(found) == {"main": 1, "space::Thing::fail(int)": 4}
    assert found["space::Thing::fail(int)"].seconds < NAP <= found["main"].seconds


def test_calls_that_a_longjmp_left_are_over():
    code = """
        static jmp_buf place;
        static void jumps(int n) { if (n) jumps(n - 1); longjmp(place, 1); }
        static void lands(void) { if (!setjmp(place)) jumps(3); }
        int main(void) { lands(); usleep(NAP); }
    """
    found = recorded(compiled(code))
    assert counts(found) == {"main": 1, "lands": 1, "jumps": 4}
    assert found["jumps"].seconds < NAP <= found["main"].exclusive.seconds
    assert not unfinished(found)


def test_threads_and_forks_have_their_own_calls():
    code = """
        static void *work(void *unused) { fib(20); pthread_exit(unused); }
        int main(void) {
            pthread_t threads[4];
            for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, NULL);
            if (fork() == 0) _exit(fib(5));
            for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
            wait(NULL);
        }
    """
    found = recorded(compiled(code))
    assert sorted(fib.calls for fib in found["fib"].per_thread.values()) == [15, *[21891] * 4]
    assert unfinished(found) == {"work": 4}


def test_the_program_may_have_an_instrumented_malloc():
    code = """
        void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
        void *__libc_realloc(void *, size_t), __libc_free(void *);
        void *malloc(size_t size) { return __libc_malloc(size); }
        void *calloc(size_t count, size_t size) { return __libc_calloc(count, size); }
        void *realloc(void *old, size_t size) { return __libc_realloc(old, size); }
        void free(void *old) { __libc_free(old); }
        int main(void) { for (int i = 0; i < 100000; i++) free(malloc(1)); }
    """
    found = recorded(compiled(code, "-fno-builtin"))
    assert counts(found) == {"main": 1, "malloc": 100_000, "free": 100_000}


def test_an_instrumented_signal_handler_may_interrupt_the_tracer():
    code = """
        #include <stdio.h>
        static volatile int signals;
        static void handle(int number) { signals++; }
        int main(void) {
            long rounds = 0;
            signal(SIGALRM, handle);
            raise(SIGALRM);
            for (ualarm(100, 100); signals < 1000; rounds++) fib(5);
            ualarm(0, 0);
            FILE *file = fopen("counts", "w");
            fprintf(file, "%ld %d", rounds, signals);
        }
    """
    found = recorded(compiled(code))
    rounds, signals = map(int, Path("counts").read_text().split())
    assert found["fib"].calls == 15 * rounds
    assert 1 <= found["handle"].calls <= signals
    assert not unfinished(found)


def test_native_calls_have_counters():
    code = """
        static void touch(long pages) {
            long size = pages * getpagesize();
            char *memory = mmap(0, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            madvise(memory, size, MADV_NOHUGEPAGE);
            memset(memory, 1, size);
        }
        int main(void) { touch(1000); touch(2000); }
    """
    found = recorded(compiled(code), "--call-events", FAULTS)
    assert has_faults(found["touch"], 3000)
    assert has_faults(found["main"].exclusive, 0)


def check_mixed(found):
    assert [found[name].calls for name in ("__main__:back", "work", "fib")] == [1, 1, 177]
    assert found["__main__:main"].seconds > found["work"].seconds > found["__main__:back"].seconds
    assert found["work"].exclusive.seconds < NAP
    assert found["work"].file == os.path.abspath("libwork.so")


def test_native_calls_nest_among_pythons_under_record():
    compiled(LIBRARY, "-shared", "-fPIC", output="libwork.so")
    check_mixed(recorded(app(f"{CALLS_LIBRARY}main()")))


def test_a_linked_library_is_in_each_trace_and_runs_without_one():
    Path("work.c").write_text(COMMON + LIBRARY)
    build("cc", "work.c", "libwork.so", *FLAGS, "-shared", "-fPIC")
    run(f"""{CALLS_LIBRARY}
def quick(): work(ctypes.CFUNCTYPE(None)(leaf))
quick()
with trace("first", include="work"): quick()
with trace(): main()
""")
    assert counts(functions("first.loom")) == {"work": 1}
    check_mixed(functions())


def test_a_function_whose_address_a_fixed_program_takes_has_its_name():
    compiled("void work(void) {}", "-shared", "-fPIC", output="libwork.so")
    code = "void work(void); int main(void) { void (*volatile run)(void) = work; run(); }"
    command = compiled(code, "-fno-pie", "-no-pie", os.path.abspath("libwork.so"))
    assert counts(recorded(command)) == {"main": 1, "work": 1}
