#include "swig/cpython/tracer/profile_function.h"

#if PY_VERSION_HEX < 0x030c0000

#include "workload/base/map.h"
#include "workload/probe/losses.h"

static bool is_listening;
static bool wants_c_calls;
static struct loom_map their_functions; /* by the thread's id */

/* Threads up to this id have been given the listener. */
static uint64_t newest_thread;

static uint64_t first_thread;
static uint64_t first_stack;
static bool heard_others;

static bool is_blind;
static bool has_missed_thread;
static bool doubts_evaluator;

/* Python does not tell us of the return of a C function that replaces the listener. */
static _Thread_local const void *last_builtin;

static int on_event(PyObject *unused, PyFrameObject *frame, int what, PyObject *argument);

static Py_tracefunc their_function(const PyThreadState *thread)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds any bits. */
    return (Py_tracefunc)loom_map_get(&their_functions, thread->id);
}

/* If theirs fails at a call, Python does not make that call. */
static int on_shared_event(PyObject *theirs, PyFrameObject *frame, int what, PyObject *argument)
{
    int status = their_function(PyThreadState_Get())(theirs, frame, what, argument);
    if (status == 0 || (what != PyTrace_CALL && what != PyTrace_C_CALL))
        on_event(NULL, frame, what, argument);
    return status;
}

bool loom_listener_hears(const PyThreadState *thread)
{
    return thread->c_profilefunc == on_event || thread->c_profilefunc == on_shared_event;
}

static void listen_to(PyThreadState *thread)
{
    Py_tracefunc theirs = thread->c_profilefunc;
    if (thread->cframe && !loom_listener_hears(thread) &&
        (!theirs || loom_map_set(&their_functions, thread->id, (uintptr_t)theirs)))
        loom_swap_tracers(thread, thread->c_tracefunc, theirs ? on_shared_event : on_event);
}

/* The newest comes first, and ids are given out in turn. */
static void listen_to_new_threads(PyInterpreterState *interpreter)
{
    PyThreadState *thread = PyInterpreterState_ThreadHead(interpreter);
    uint64_t known = newest_thread;
    if (thread->id <= known)
        return;
    newest_thread = thread->id;
    uint64_t unseen = newest_thread - known;
    for (; thread && thread->id > known; thread = PyThreadState_Next(thread)) {
        unseen -= loom_listener_hears(thread) || !loom_runs_python(thread);
        listen_to(thread);
    }
    has_missed_thread |= is_blind && unseen;
}

static void take_python_event(PyThreadState *thread, PyFrameObject *frame, bool is_call)
{
    PyCodeObject *code = PyFrame_GetCode(frame);
    loom_tag tag = loom_tag_of_frame(frame, code);
    const void *key = loom_key_of_frame(frame, code);
    if (tag && is_call)
        loom_enter(thread, key, tag, true, true);
    else if (tag && !loom_calls_leave(key, loom_stack_of(thread)))
        loom_leave_slowly(thread, key, NULL);
    else if (!tag && is_call)
        loom_costs_skip(loom_call_type_of(code, false));
    Py_DECREF(code);
}

static void blame_evaluator(void)
{
    doubts_evaluator = false;
    loom_calls_are_missing(
        "Another tool, such as a debugger, replaced the tracer's frame evaluator, so the calls "
        "from then until the next return may be missing. Start that tool before the trace.");
}

static int on_event(PyObject *unused, PyFrameObject *frame, int what, PyObject *argument)
{
    (void)unused;
    PyThreadState *thread = PyThreadState_Get();
    heard_others |= thread->id != first_thread || loom_stack_of(thread) != first_stack;
    if (doubts_evaluator && what == PyTrace_CALL)
        blame_evaluator();
    if (what == PyTrace_CALL || what == PyTrace_RETURN)
        take_python_event(thread, frame, what == PyTrace_CALL);
    else if (wants_c_calls && what == PyTrace_C_CALL)
        last_builtin = loom_enter_builtin(thread, argument);
    else if (wants_c_calls)
        loom_leave_builtin(thread, argument);
    else if (what == PyTrace_C_CALL)
        loom_costs_skip(LOOM_CALL_BUILTIN);
    /* When the C function that starts a thread returns, that thread has a state and has not run. */
    if (what == PyTrace_C_RETURN && is_listening)
        listen_to_new_threads(thread->interp);
    return 0;
}

void loom_listener_start(void)
{
    PyThreadState *own = PyThreadState_Get();
    first_thread = own->id;
    first_stack = loom_stack_of(own);
    heard_others = is_blind = has_missed_thread = false;
    is_listening = true;
    newest_thread = 0;
    listen_to_new_threads(own->interp);
}

void loom_listener_stop(void)
{
    loom_listener_check();
    is_blind = false;
    PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    for (; thread; thread = PyThreadState_Next(thread))
        if (loom_listener_hears(thread))
            loom_swap_tracers(thread, thread->c_tracefunc,
                              thread->c_profilefunc == on_event ? NULL : their_function(thread));
    loom_map_free(&their_functions);
    is_listening = false;
}

void loom_listener_want_c_calls(bool are_wanted)
{
    wants_c_calls = are_wanted;
}

void loom_listener_turn(bool is_on)
{
    loom_swap_tracers(PyThreadState_Get(), NULL, is_on ? on_event : NULL);
}

void loom_listener_catch_up(PyThreadState *thread)
{
    if (!is_listening)
        return;
    listen_to(thread);
    has_missed_thread |= is_blind;
    if (!wants_c_calls || thread->id > newest_thread)
        return;
    if (last_builtin)
        loom_calls_leave(last_builtin, loom_stack_of(thread));
    if (loom_runs_python(thread))
        loom_calls_are_missing(
            "The program set a profile function, so its calls of C functions from then until the "
            "next Python call or return are missing. Set it before the trace, or use Python 3.12.");
}

bool loom_listener_heard_only(const PyThreadState *thread)
{
    return !heard_others && thread->id == first_thread && loom_stack_of(thread) == first_stack;
}

/* Also counts the threads that have come and gone. */
static uint64_t last_thread_id(PyInterpreterState *interpreter)
{
    PyThreadState *trial = PyThreadState_New(interpreter);
    if (!trial)
        return newest_thread;
    uint64_t id = trial->id;
    PyThreadState_Clear(trial);
    PyThreadState_Delete(trial);
    return id;
}

void loom_listener_lose_sight(void)
{
    if (is_blind)
        return;
    listen_to_new_threads(PyInterpreterState_Get());
    newest_thread = last_thread_id(PyInterpreterState_Get());
    is_blind = true;
}

void loom_listener_regain_sight(void)
{
    if (!is_blind)
        return;
    PyInterpreterState *interpreter = PyInterpreterState_Get();
    listen_to_new_threads(interpreter);
    uint64_t known = newest_thread;
    newest_thread = last_thread_id(interpreter);
    bool has_missed = has_missed_thread || newest_thread > known + 1;
    PyThreadState *thread = PyInterpreterState_ThreadHead(interpreter);
    for (; thread; thread = PyThreadState_Next(thread)) {
        has_missed |= loom_runs_python(thread) && !loom_listener_hears(thread);
        listen_to(thread);
    }
    is_blind = has_missed_thread = false;
    if (has_missed)
        loom_calls_are_missing(
            "Calls are missing of a thread that C code started, or that set a profile function, "
            "during a very deep recursion or beside another tool's frame evaluator. Use Python "
            "3.12 or later.");
}

void loom_listener_check(void)
{
    if (doubts_evaluator)
        blame_evaluator();
    bool was_blind = is_blind;
    loom_listener_regain_sight();
    is_blind = was_blind;
}

void loom_listener_doubt_evaluator(void)
{
    doubts_evaluator = true;
}

void loom_listener_trust_evaluator(void)
{
    doubts_evaluator = false;
}

#endif
