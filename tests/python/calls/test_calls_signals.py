"""Instrumented code where a tracer can do little: on small stacks, in handlers, and in malloc()."""

from pathlib import Path

import pytest
import region_helpers
from call_helpers import NAP, counts, recorded, unfinished
from helpers import output_of
from native_helpers import COMMON, FLAGS, compiled
from region_helpers import FAULTS, build, calls

from profiler import load

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def noted():
    return [int(word) for word in Path("notes").read_text().split()]


NOTE = """
    #define UNSEEN __attribute__((no_instrument_function))
    #define NOTE(...) fprintf(fopen("notes", "w"), __VA_ARGS__)
"""


@pytest.mark.parametrize("options", [[], ["--call-events", FAULTS]], ids=["plain", "counters"])
def test_the_hooks_and_regions_need_little_of_the_stack(options):
    """The handler makes the process's first mark, and enough for several records."""
    code = """
        #include <perfloom.h>
        static char stack[65536];
        static void leaf(void) {}
        static void handle(int number) {
            perfloom_region_begin("handling");
            for (int i = 0; i < 50000; i++) leaf();
            perfloom_region_end("handling");
        }
        UNSEEN int main(void) {
            int untouched = 0;
            memset(stack, 'x', sizeof stack);
            sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL);
            struct sigaction action = {.sa_handler = handle, .sa_flags = SA_ONSTACK};
            sigaction(SIGUSR1, &action, NULL);
            raise(SIGUSR1);
            while (stack[untouched] == 'x') untouched++;
            NOTE("%d", untouched);
        }
    """
    Path("app.c").write_text(COMMON + NOTE + code)
    output_of([build("cc", "app.c", "./app", *FLAGS, "-Wl,-z,now")])
    (alone,) = noted()
    assert counts(recorded(["./app"], *options)) == {"handle": 1, "leaf": 50_000}
    assert load("run.loom").regions["handling"].calls == 1
    assert alone - noted()[0] < 1024


def test_the_smallest_thread_may_exit_and_fork():
    code = """
        static void leaves(void) { pthread_exit(NULL); }
        static void *work(void *status) {
            if (fork() == 0) exit(fib(5) != 5);
            wait(status);
            leaves();
        }
        int main(void) {
            int status = 1;
            pthread_t thread;
            pthread_attr_t attributes;
            pthread_attr_init(&attributes);
            pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
            pthread_create(&thread, &attributes, work, &status);
            pthread_join(thread, NULL);
            return status != 0;
        }
    """
    found = recorded(compiled(code, "-Wl,-z,now"))
    assert counts(found) == {"main": 1, "work": 1, "leaves": 1, "fib": 15}


def test_the_tracer_keeps_out_of_a_locked_allocator():
    """A handler runs meanwhile, and makes the first mark of the process and of a thread."""
    code = """
        #include <locale.h>
        extern "C" {
        void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
        void *__libc_realloc(void *, size_t), __libc_free(void *);
        static __thread volatile int is_locked;
        #define CHECKED(call) { if (is_locked) abort(); return __libc_##call; }
        UNSEEN void *malloc(size_t size) CHECKED(malloc(size))
        UNSEEN void *calloc(size_t count, size_t size) CHECKED(calloc(count, size))
        UNSEEN void *realloc(void *old, size_t size) CHECKED(realloc(old, size))
        UNSEEN void free(void *old) CHECKED(free(old))
        }
        static void handle(int) { fib(22); }
        UNSEEN static void *work(void *) { is_locked = 1; raise(SIGUSR1); is_locked = 0; return 0; }
        UNSEEN int main() {
            pthread_t thread;
            setlocale(LC_ALL, "C.UTF-8");
            signal(SIGUSR1, handle);
            work(NULL);
            pthread_create(&thread, NULL, work, NULL);
            pthread_join(thread, NULL);
        }
    """
    command = compiled(NOTE + code, compiler="g++")
    found = recorded(command, "--call-events", FAULTS, "--no-timeline", "--exclude=[xy]?")
    assert counts(found) == {"handle(int)": 2, "fib(int)": 2 * 57313}


def test_the_tracer_does_not_call_the_programs_own_versions_of_libc():
    code = """
        #include <sys/syscall.h>
        int clock_gettime(clockid_t id, struct timespec *at) {
            return syscall(SYS_clock_gettime, id, at);
        }
        int main(void) { fib(20); return clock_gettime(CLOCK_MONOTONIC, &(struct timespec){}); }
    """
    assert counts(recorded(compiled(code))) == {"main": 1, "fib": 21891, "clock_gettime": 1}


def test_a_handler_that_interrupts_the_hooks_has_all_its_calls_and_its_time():
    code = """
        #include <time.h>
        static volatile int signals;
        static void naps(void) { nanosleep(&(struct timespec){0, 200000}, NULL); }
        static void handle(int number) { naps(); if (++signals < 300) ualarm(50, 0); }
        int main(void) {
            long rounds = 0;
            signal(SIGALRM, handle);
            for (ualarm(50, 0); signals < 300; rounds++) fib(5);
            NOTE("%ld", rounds);
        }
    """
    found = recorded(compiled(NOTE + code))
    assert counts(found) == {"main": 1, "fib": 15 * noted()[0], "handle": 300, "naps": 300}
    assert found["naps"].seconds > 0.9 * 300 * 0.0002
    assert not unfinished(found)


def test_a_handler_may_jump_out_of_the_hooks():
    code = """
        static sigjmp_buf place;
        static void handle(int number) { siglongjmp(place, 1); }
        static void is_stopped(void) { ualarm(100, 0); for (;;) fib(5); }
        static void tries(void) { if (!sigsetjmp(place, 1)) is_stopped(); }
        static void afterwards(void) { usleep(NAP); }
        static void *forks(void *unused) { if (fork() == 0) _exit(0); wait(NULL); return NULL; }
        int main(void) {
            pthread_t thread;
            signal(SIGALRM, handle);
            for (int i = 0; i < 300; i++) tries();
            pthread_create(&thread, NULL, forks, NULL);
            pthread_join(thread, NULL);
            afterwards();
        }
    """
    found = recorded(compiled(code))
    names = "tries", "is_stopped", "handle", "afterwards"
    assert [found[name].calls for name in names] == [300, 300, 300, 1]
    assert found["main"].seconds >= found["tries"].seconds + 0.99 * NAP
    assert not unfinished(found)


def with_regions(code, *options):
    mark = "#define MARK(name) (perfloom_region_begin(name), perfloom_region_end(name))"
    Path("app.c").write_text(f"#include <perfloom.h>\n{COMMON}{mark}\n{code}")
    command = [build("cc", "app.c", "./app", "-D_GNU_SOURCE", "-pthread")]
    return calls(region_helpers.recorded(command, "--timeout", "30s", *options))


@pytest.mark.parametrize("scope", ["process", "thread"])
def test_a_handler_may_jump_out_of_a_regions_mark(scope):
    """A name that changes in its place has to be looked up each time."""
    code = """
        static sigjmp_buf place;
        static volatile int tries, is_done;
        static char name[1000];
        static void handle(int number) { siglongjmp(place, 1); }
        static void *works(void *unused) { while (!is_done) MARK("beside"); return NULL; }
        int main(void) {
            pthread_t thread;
            memset(name, 'b', sizeof name - 1);
            sighold(SIGALRM);
            pthread_create(&thread, NULL, works, NULL);
            sigset(SIGALRM, handle);
            sigsetjmp(place, 1);
            if (tries++ < 100)
                for (ualarm(200, 0);; name[0] ^= 1) MARK(name);
            is_done = 1;
            pthread_join(thread, NULL);
            MARK("afterwards");
        }
    """
    assert with_regions(code, "--region-scope", scope)["afterwards"] == 1


def test_a_handler_that_has_interrupted_a_mark_may_fork_a_worker():
    code = """
        static volatile int workers;
        static void handle(int number) {
            if (fork() == 0) { MARK("worker"); exit(0); }
            wait(NULL);
            if (++workers < 20) ualarm(200, 0);
        }
        int main(void) {
            MARK("step");
            signal(SIGALRM, handle);
            for (ualarm(200, 0); workers < 20;) MARK("step");
        }
    """
    assert with_regions(code)["worker"] == 20


@pytest.mark.parametrize("scope", ["process", "thread"])
@pytest.mark.parametrize("fork", ["fork", "_Fork"])
def test_a_child_may_return_to_the_mark_that_its_parents_handler_has_interrupted(fork, scope):
    """Every other child marks in the handler too. The parent's counts stay exact."""
    code = """
        pid_t _Fork(void);
        static volatile int children, is_child, has_failed, is_done;
        static void handle(int number) {
            int status;
            if ((is_child = FORK() == 0)) {
                if (children % 2) MARK("handler");
                return;
            }
            has_failed |= wait(&status) < 0 || status;
            if (++children < 30) ualarm(200, 0);
        }
        static void *works(void *count) {
            for (; !is_done; ++*(long *)count) MARK("beside");
            return NULL;
        }
        int main(void) {
            pthread_t thread;
            sigset_t alarms = {0};
            long steps = 0, beside = 0;
            sigaddset(&alarms, SIGALRM);
            pthread_sigmask(SIG_BLOCK, &alarms, NULL);
            pthread_create(&thread, NULL, works, &beside);
            pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
            for (; steps < 1000; steps++) MARK("step");
            signal(SIGALRM, handle);
            for (ualarm(200, 0); children < 30 && !is_child;) MARK("interrupted");
            if (is_child) { MARK("child"); _exit(0); }
            is_done = 1;
            pthread_join(thread, NULL);
            fprintf(fopen("notes", "w"), "%ld", beside);
            return has_failed;
        }
    """
    found = with_regions(f"#define FORK {fork}\n{code}", "--region-scope", scope)
    assert (found["child"], found["handler"], found["step"]) == (30, 15, 1000)
    assert [found.get("beside", 0)] == noted()
    assert load("run.loom").problems == []


def test_a_child_may_return_to_any_point_of_a_hook():
    """About one in twenty comes back to a hook that has its marker, and does not hold it yet."""
    code = """
        pid_t _Fork(void);
        static volatile int children, is_child, has_failed;
        static void leaf(void) {}
        static void in_child(void) {}
        UNSEEN static void handle(int number) {
            int status;
            if ((is_child = (children % 4 ? _Fork() : fork()) == 0)) return;
            has_failed |= wait(&status) < 0 || status;
            if (++children < 120) ualarm(60, 0);
        }
        int main(void) {
            signal(SIGALRM, handle);
            for (ualarm(60, 0); children < 120 && !is_child;) leaf();
            if (is_child) { in_child(); _exit(0); }
            return has_failed;
        }
    """
    assert counts(recorded(compiled(NOTE + code)))["in_child"] == 120


@pytest.mark.parametrize("fork", ["_Fork()", "syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)"])
def test_a_child_that_has_run_no_handlers_of_fork_has_a_stream_of_its_own(fork):
    """Each makes enough marks to write a record, while another thread of the parent marks."""
    code = """
        #include <sys/syscall.h>
        pid_t _Fork(void);
        static volatile int is_done;
        static void before(void) {}
        static void beside(void) {}
        static void in_child(void) {}
        static void in_grandchild(void) {}
        static void *works(void *count) {
            for (; !is_done && *(long *)count < 2000000; ++*(long *)count) beside();
            return NULL;
        }
        int main(void) {
            pthread_t thread;
            long count = 0;
            pthread_create(&thread, NULL, works, &count);
            for (int round = 0; round < 5; round++) {
                for (int i = 0; i < 100; i++) before();
                if (FORK == 0) {
                    for (int i = 0; i < 20000; i++) in_child();
                    if (FORK == 0) in_grandchild();
                    wait(NULL);
                    _exit(0);
                }
                wait(NULL);
            }
            is_done = 1;
            pthread_join(thread, NULL);
            NOTE("%ld", count);
        }
    """
    found = counts(recorded(compiled(f"#define FORK {fork}\n{NOTE}{code}", "-pthread")))
    assert (found["before"], found["in_child"], found["in_grandchild"]) == (500, 100000, 5)
    assert [found.get("beside", 0)] == noted()
    assert load("run.loom").problems == []


@pytest.mark.parametrize("fork", ["_Fork()", "syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)"])
def test_such_a_child_does_not_wait_for_a_thread_that_was_looking_up_a_name(fork):
    """A long name that changes in its place keeps the thread at that for much of its time."""
    code = """
        #include <sys/syscall.h>
        pid_t _Fork(void);
        static volatile int turns, is_done;
        static void *works(void *unused) {
            static char name[1000];
            for (memset(name, 'b', sizeof name - 1); !is_done; turns++) {
                name[0] = 'a' + turns % 2;
                MARK(name);
            }
            return NULL;
        }
        int main(void) {
            pthread_t thread;
            char name[] = "each";
            MARK("each");
            pthread_create(&thread, NULL, works, NULL);
            for (int round = 0; round < 30; round++) {
                for (int before = turns; turns == before;) usleep(100);
                if (FORK == 0) {
                    perfloom_region_begin("each");
                    perfloom_region_end(name);
                    _exit(0);
                }
                wait(NULL);
            }
            is_done = 1;
            pthread_join(thread, NULL);
        }
    """
    assert with_regions(f"#define FORK {fork}\n{code}")["each"] == 31


def test_a_collector_may_suspend_all_threads_by_signals():
    """As Boehm's does: each waits in its handler until the last has come there."""
    code = """
        static pthread_barrier_t world;
        static _Atomic int started, is_done;
        static void gather(int number) { pthread_barrier_wait(&world); }
        static void *works(void *unused) {
            MARK("step");
            started++;
            while (!is_done) MARK("step");
            return NULL;
        }
        int main(void) {
            pthread_t threads[4];
            pthread_barrier_init(&world, NULL, 5);
            signal(SIGUSR1, gather);
            for (int i = 0; i < 4; i++) pthread_create(threads + i, NULL, works, NULL);
            while (started < 4) usleep(200);
            for (int round = 0; round < 400; round++) {
                usleep(200);
                for (int i = 0; i < 4; i++) pthread_kill(threads[i], SIGUSR1);
                gather(0);
            }
            is_done = 1;
            for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
            MARK("afterwards");
        }
    """
    assert with_regions(code)["afterwards"] == 1


def test_a_thread_may_be_cancelled_in_the_hooks():
    code = """
        static void *spins(void *has_begun) {
            pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
            for (;;) *(volatile int *)has_begun = fib(5);
        }
        int main(void) {
            for (int i = 0; i < 20; i++) {
                pthread_t thread;
                volatile int has_begun = 0;
                pthread_create(&thread, NULL, spins, (void *)&has_begun);
                while (!has_begun) usleep(100);
                pthread_cancel(thread);
                pthread_join(thread, NULL);
            }
        }
    """
    assert recorded(compiled(code))["spins"].calls == 20
