"""Native code that leaves functions without their exit hooks, switches stacks, or swaps libraries.

All time is in naps, so each function's true time is a whole number of them. A program's scenes run
in threads of their own, side by side.
"""

import os
from pathlib import Path

import pytest
from call_helpers import NAP, app, counts, functions, recorded, run, unfinished
from native_helpers import COMMON, FLAGS, compiled, installed
from region_helpers import build

pytestmark = pytest.mark.usefixtures("in_tmp_path")

TOOLS = """
    #define UNSEEN __attribute__((no_instrument_function, noinline))
    #define APART __attribute__((noinline))
    #define INLINED static inline __attribute__((always_inline))
    UNSEEN static void nap(void) { usleep(NAP); }
    UNSEEN static void *play(void *scene) { ((void (*)(void))scene)(); return NULL; }
    #define PLAY(...) UNSEEN int main(void) { \\
        void (*scenes[])(void) = {__VA_ARGS__}; \\
        pthread_t threads[16]; \\
        int count = sizeof scenes / sizeof *scenes; \\
        for (int i = 1; i < count; i++) pthread_create(&threads[i], 0, play, (void *)scenes[i]); \\
        scenes[0](); \\
        for (int i = 1; i < count; i++) pthread_join(threads[i], NULL); \\
    }
"""
optimised_or_not = pytest.mark.parametrize("level", ["-O0", "-O2"])


def figures(found):
    """The calls of each function, and its total and own time in naps."""
    return {
        name.partition("(")[0]: (
            function.calls,
            int(function.seconds / NAP + 0.1),
            int(function.exclusive.seconds / NAP + 0.1),
        )
        for name, function in found.items()
    }


EXCEPTIONS = """
    static volatile int always = 1;
    struct Guard { UNSEEN ~Guard() { always = 1; } };

    APART void naps_and_throws(int depth) { if (depth) naps_and_throws(depth - 1); nap(); throw 1; }
    APART void catches_and_naps() { try { naps_and_throws(3); } catch (int) {} nap(); }

    INLINED void inner() { if (always) throw 1; }
    INLINED void with_destructor() { Guard guard; inner(); }
    INLINED void survives() { try { with_destructor(); } catch (int) {} nap(); }
    APART void all_inlined() { try { survives(); with_destructor(); } catch (...) {} nap(); }

    APART void recurses(int depth) {
        if (!depth) throw 1;
        if (depth != 2) return recurses(depth - 1);
        try { recurses(1); } catch (int) {}
        nap();
    }
    APART void recursion() { recurses(4); nap(); }

    APART void cleans() { nap(); }
    struct Cleaner { UNSEEN ~Cleaner() { cleans(); } };
    APART void fails() { throw 1; }
    APART void rethrows() { try { fails(); } catch (...) { nap(); throw; } }
    APART void has_cleaner() { try { rethrows(); } catch (...) { Cleaner cleaner; throw; } }
    UNSEEN void catches_unseen() { try { has_cleaner(); } catch (int) {} }
    APART void passes_through() { catches_unseen(); nap(); }

    INLINED void tidies() { nap(); }
    struct Tidier {
        __attribute__((always_inline, no_instrument_function)) ~Tidier() { tidies(); }
    };
    APART void has_tidier() { Tidier tidier; fails(); }
    APART void unwinds() { try { has_tidier(); } catch (int) {} }

    PLAY(catches_and_naps, all_inlined, recursion, passes_through, unwinds)
"""


@optimised_or_not
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_an_exception_ends_the_calls_that_it_leaves(compiler, level):
    found = recorded(compiled(TOOLS + EXCEPTIONS, level, compiler=compiler))
    assert figures(found) == {
        "catches_and_naps": (1, 2, 1),
        "naps_and_throws": (4, 1, 1),
        "all_inlined": (1, 2, 1),
        "survives": (1, 1, 1),
        "with_destructor": (2, 0, 0),
        "inner": (2, 0, 0),
        "recursion": (1, 2, 1),
        "recurses": (5, 1, 1),
        "passes_through": (1, 3, 1),
        "has_cleaner": (1, 2, 0),
        "rethrows": (1, 1, 1),
        "fails": (2, 0, 0),
        "unwinds": (1, 1, 0),
        "has_tidier": (1, 1, 0),
        "tidies": (1, 1, 1),
        "cleans": (1, 1, 1),
    }
    assert not unfinished(found)


def test_an_inlined_function_may_catch_what_its_caller_would():
    """clang's tables don't tell that from a destructor, but its first return does."""
    code = """
        APART void fails() { throw 1; }
        INLINED void survives(int naps) { try { fails(); } catch (int) {} if (naps) nap(); }
        APART void outer(int naps) { try { survives(naps); } catch (int) { abort(); } }
        int main() { outer(0), outer(1); }
    """
    found = recorded(compiled(TOOLS + code, "-O2", compiler="clang++"))
    assert figures(found)["survives"] == (2, 1, 1)


@optimised_or_not
def test_a_catch_that_nobody_tells_of_shows_at_the_next_call(level):
    code = """
        APART void fails(int depth) { if (depth) fails(depth - 1); throw 1; }
        APART void small() { nap(); }
        APART void medium() { volatile char bytes[200] = {}; nap(); }
        APART void large() { volatile char bytes[20000] = {}; nap(); }
        #define SCENE(next) APART void then_##next() { try { fails(2); } catch (int) {} next(); }
        SCENE(small) SCENE(medium) SCENE(large)
        PLAY(then_small, then_medium, then_large)
    """
    command = compiled(TOOLS + code, level, "-static-libstdc++", compiler="clang++")
    sizes = ["small", "medium", "large"]
    assert figures(recorded(command)) == {
        "fails": (9, 0, 0),
        **dict.fromkeys(sizes, (1, 1, 1)),
        **{f"then_{size}": (1, 1, 0) for size in sizes},
    }


JUMPS = """
    static __thread sigjmp_buf place;
    APART void naps_and_jumps(int depth) {
        if (depth) naps_and_jumps(depth - 1);
        nap();
        siglongjmp(place, 1);
    }
    INLINED void inlined(void) { naps_and_jumps(2); }
    APART void lands(void) { if (!sigsetjmp(place, 0)) inlined(); nap(); }

    APART void recurses(int depth) {
        if (!depth) siglongjmp(place, 1);
        if (depth != 2 || !sigsetjmp(place, 0)) recurses(depth - 1);
        if (depth == 2) nap();
    }
    APART void recursion(void) { recurses(4); nap(); }

    APART void handles(int number) { nap(); siglongjmp(place, 1); }
    APART void raises(void) { raise(SIGUSR1); }
    UNSEEN void lands_unseen(void) { if (!sigsetjmp(place, 1)) raises(); }
    APART void has_signal_stack(void) {
        char stack[65536];
        sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handles, .sa_flags = SA_ONSTACK}, 0);
        lands_unseen();
        nap();
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    }

    APART void cleans(void *unused) { nap(); }
    APART void exits(void) { pthread_exit(NULL); }
    APART void waits(void) { pthread_cancel(pthread_self()); pause(); }
    APART void exiting(void) { pthread_cleanup_push(cleans, 0); exits(); pthread_cleanup_pop(0); }
    APART void cancelled(void) { pthread_cleanup_push(cleans, 0); waits(); pthread_cleanup_pop(0); }

    PLAY(lands, recursion, has_signal_stack, exiting, cancelled)
"""


@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", "-O0"), ("gcc", "-O2 -D_FORTIFY_SOURCE=2"), ("clang", "-O2")]
)
def test_a_longjmp_or_a_threads_end_ends_the_calls_that_it_leaves(compiler, flags):
    assert figures(recorded(compiled(TOOLS + JUMPS, *flags.split(), compiler=compiler))) == {
        "lands": (1, 2, 1),
        "inlined": (1, 1, 0),
        "naps_and_jumps": (3, 1, 1),
        "recursion": (1, 2, 1),
        "recurses": (5, 1, 1),
        "has_signal_stack": (1, 2, 1),
        "raises": (1, 1, 0),
        "handles": (1, 1, 1),
        "exiting": (1, 1, 0),
        "exits": (1, 0, 0),
        "cancelled": (1, 1, 0),
        "waits": (1, 0, 0),
        "cleans": (2, 2, 2),
    }


CONTEXTS = """
    static ucontext_t home, contexts[2];
    APART void yields(int own) { swapcontext(&contexts[own], &home); }
    APART void first(void) { nap(); yields(0); yields(0); }
    APART void second(void) { swapcontext(&contexts[1], &home); nap(); yields(1); }
    APART void resumes(int other) { swapcontext(&home, &contexts[other]); }
    APART void elsewhere(void) { resumes(0); }
    APART void schedules(void) {
        char stacks[2][32768];
        for (int i = 0; i < 2; i++) {
            getcontext(&contexts[i]);
            contexts[i].uc_stack = (stack_t){STACK, 0, sizeof stacks[i]};
            contexts[i].uc_link = &home;
            makecontext(&contexts[i], i ? second : first, 0);
        }
        resumes(0), resumes(1), resumes(1);
        pthread_t thread;
        pthread_create(&thread, NULL, play, elsewhere);
        pthread_join(thread, NULL);
        resumes(0);
        swapcontext(&home, &contexts[1]);
        nap();
    }
    PLAY(schedules)
"""


@pytest.mark.parametrize("flags", ["-O0 -DSTACK=stacks[i]", "-O2 -DSTACK=malloc(32768)"])
def test_a_context_has_time_only_while_it_runs(flags):
    found = recorded(compiled(TOOLS + CONTEXTS, *flags.split()))
    assert figures(found) == {
        "schedules": (1, 1, 1),
        "first": (1, 1, 1),
        "second": (1, 1, 1),
        "yields": (3, 0, 0),
        "resumes": (5, 0, 0),
        "elsewhere": (1, 0, 0),
    }
    assert not unfinished(found)


@optimised_or_not
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="its switch is written for x86-64")
def test_coroutines_may_switch_stacks_by_their_own_means(level):
    code = r"""
        void flip(void **from, void *to);
        #define EACH(do, a, b, c, d, e, f) do" %"#a";"do" %"#b";"do" %"#c";"do" %"#d";"do" %"#e";"\
                                           do" %"#f";"
        __asm__(".text; flip:" EACH("push", rbx, rbp, r12, r13, r14, r15)
                "mov %rsp, (%rdi); mov %rsi, %rsp;"
                EACH("pop", r15, r14, r13, r12, rbp, rbx) "ret");
        static void *home, *places[100];
        static int current;
        APART void yields(void) { flip(&places[current], home); }
        APART void works(int is_long) { if (is_long) nap(); }
        APART void body(void) {
            works(0), yields(), works(current == 7);
            flip(&places[current], home);
            works(current == 8);
        }
        UNSEEN void begins(void) { body(); flip(&places[current], home); }
        APART void resumes(void) { flip(&home, places[current]); }
        APART void schedules(void) {
            for (int i = 0; i < 100; i++) {
                void **top = (void **)((char *)calloc(1, 16384) + 16384);
                top[-2] = begins;
                places[i] = top - 8;
            }
            for (int turn = 0; turn < 300; turn++) current = turn * 7 % 100, resumes();
            nap();
        }
        PLAY(schedules)
    """
    found = recorded(compiled(TOOLS + code, level))
    assert figures(found) == {
        "schedules": (1, 1, 1),
        "resumes": (300, 0, 0),
        "body": (100, 2, 0),
        "yields": (100, 0, 0),
        "works": (300, 2, 2),
    }
    assert not unfinished(found)


@optimised_or_not
def test_frames_of_any_shape_stay_open_while_they_are_there(level):
    code = """
        APART int compares(const void *left, const void *right) { return 0; }
        APART void many(long a, long b, long c, long d, long e, long f, long g, long h) {}
        APART void large(void) { volatile char bytes[100000] = {}; nap(); }
        INLINED void inlined(void) { many(1, 2, 3, 4, 5, 6, 7, 8); large(); }
        UNSEEN void unseen(void (*back)(void)) { volatile char bytes[50000] = {}; back(); }
        APART void grows(int size) {
            char *volatile bytes = __builtin_alloca(size);
            qsort(bytes, 2, 1, compares);
            inlined();
            if (size > 100) grows(100);
        }
        APART void outer(void) { grows(30000); unseen(large); fib(10); }
        PLAY(outer)
    """
    assert figures(recorded(compiled(TOOLS + code, level))) == {
        "outer": (1, 3, 0),
        "grows": (2, 2, 0),
        "inlined": (2, 2, 0),
        "large": (3, 3, 3),
        "many": (2, 0, 0),
        "compares": (2, 0, 0),
        "fib": (177, 0, 0),
    }


LEAVING_LIBRARY = """
    static jmp_buf place;
    APART static void throws(void (*back)()) { back(); throw 1; }
    APART static void jumps() { longjmp(place, 1); }
    extern "C" UNSEEN void work(void (*back)()) {
        try { throws(back); } catch (int) {}
        if (!setjmp(place)) jumps();
        nap();
    }
"""
CALLS_LEAVING = """
import ctypes
work = ctypes.CDLL("./libwork.so").work
def back(): nap()
def main(): work(ctypes.CFUNCTYPE(None)(back)), nap()
"""
MIXED = {
    "__main__:main": (1, 3, 1),
    "throws": (1, 1, 0),
    "__main__:back": (1, 1, 0),
    "jumps": (1, 0, 0),
    "__main__:nap": (2, 2, 2),
}


def test_a_library_of_pythons_may_throw_and_jump_under_record():
    compiled(TOOLS + LEAVING_LIBRARY, "-shared", "-fPIC", compiler="clang++", output="libwork.so")
    found = recorded(app(f"{CALLS_LEAVING}main()"), "--include=main,back,nap,throws*,jumps*")
    assert figures(found) == MIXED


def test_a_linked_library_may_throw_and_jump_in_a_trace():
    Path("work.cc").write_text(COMMON + TOOLS + LEAVING_LIBRARY)
    build(installed("clang++"), "work.cc", "libwork.so", *FLAGS, "-shared", "-fPIC")
    run(f"{CALLS_LEAVING}with trace(include='main,back,nap,throws*,jumps*'): main()")
    assert figures(functions()) == MIXED


PLUGIN = "static void NAME(void) {} void run(void) { NAME(); }"


def test_a_library_at_the_address_of_an_unloaded_one_has_its_own_names():
    for name in ("one", "two", "six", "ten"):
        options = "-O0", "-shared", "-fPIC", f"-DNAME={name}", "-Wl,--build-id=none"
        compiled(PLUGIN, *options, output=f"{name}.so")
    code = """
        static void *first;
        static void use(const char *path, int calls) {
            void *library = dlopen(path, RTLD_LAZY), *run = dlsym(library, "run");
            if (run != (first = first ? first : run)) exit(3);
            if (chdir("elsewhere")) exit(4);
            while (calls--) ((void (*)(void))run)();
            if (chdir("..")) exit(4);
            dlclose(library);
        }
        int main(void) {
            use("./one.so", 1), use("./two.so", 2), use("./one.so", 4);
            if (system("cat six.so > one.so")) return 4;
            use("./one.so", 6);
            rename("ten.so", "one.so");
            use("./one.so", 10);
        }
    """
    os.mkdir("elsewhere")
    found = recorded(compiled(code), "--exclude=run,use,main")
    assert counts(found) == {"one": 5, "two": 2, "six": 6, "ten": 10}


def test_a_library_keeps_its_names_when_its_file_is_replaced():
    for name in ("one", "other"):
        compiled(PLUGIN, "-O0", "-shared", "-fPIC", f"-DNAME={name}", output=f"{name}.so")
    code = """
        int main(void) {
            void (*run)(void) = dlsym(dlopen("./one.so", RTLD_LAZY), "run");
            run();
            rename("other.so", "one.so");
            dlclose(dlopen("libm.so.6", RTLD_LAZY));
            run();
        }
    """
    assert counts(recorded(compiled(code))) == {"main": 1, "run": 2, "one": 2}


def test_linked_libraries_may_take_turns_in_a_trace():
    Path("plugin.c").write_text(PLUGIN)
    for name in ("one", "two"):
        build("cc", "plugin.c", f"{name}.so", *FLAGS, "-shared", "-fPIC", f"-DNAME={name}")
    run("""
        import _ctypes, ctypes
        places = set()
        with trace(include="one,two"):
            for name in "one", "two", "two", "one", "two":
                library = ctypes.CDLL(f"./{name}.so")
                library.run()
                places.add(ctypes.cast(library.run, ctypes.c_void_p).value)
                _ctypes.dlclose(library._handle)
        assert len(places) < 3, places
    """)
    assert counts(functions()) == {"one": 2, "two": 3}
