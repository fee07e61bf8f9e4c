/* The hooks of Python 3.10 and 3.11. The cheapest is a frame evaluator, but it sees no C calls, it
 * puts each call on the C stack, and another tool may need its place. Then the listener takes over.
 * Where it can, the evaluator stays, and finds the threads that the listener does not hear. */
#include "swig/cpython/tracer/hooks.h"

#if PY_VERSION_HEX < 0x030c0000

#include <pthread.h>

#include "swig/cpython/tracer/calibration.h"
#include "swig/cpython/tracer/profile_function.h"
#include "swig/cpython/tracer/subscripts.h"

#define MOST_STACK ((size_t)2 << 20)
#define ROOM_TO_RECURSE ((size_t)64 << 10)

/* Python does, unless there is an evaluator. So that costs more for Python's calls than for C's. */
#define INLINES_CALLS (PY_VERSION_HEX >= 0x030b0000)

static enum hook { NO_HOOK, EVALUATOR, LISTENER } hook;
static bool wants_c_calls;
static bool is_calibrating;

/* The thread that has used so much of its stack that the evaluator has left, or 0. */
static uint64_t deep_thread;
/* That alone is why the listener has taken over. */
static bool may_come_back;

/* A call below the floor is too deep. The depth is over when a call above the ledge returns. */
struct bounds {
    uintptr_t floor;
    uintptr_t ledge;
};

/* Of the thread that last had the GIL. */
static uint64_t thread_id;
static struct bounds bounds;

/* The C stack between a frame's evaluation and that of its caller. It has one size if Python itself
 * made the call, and others if C did. */
static uintptr_t last_distance;
static uintptr_t direct_distance;

static PyObject *evaluate(PyThreadState *thread, loom_python_frame *frame, int throws);

static __attribute__((noinline)) void find_bounds(const PyThreadState *thread)
{
    static _Thread_local struct bounds own;
    pthread_attr_t attributes;
    if (!own.floor && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *lowest;
        size_t size;
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
        size_t room = size / 4 < MOST_STACK ? size / 4 : MOST_STACK;
        own = (struct bounds){(uintptr_t)lowest + size - room, (uintptr_t)lowest + size - room / 2};
    }
    bounds = own.floor ? own : (struct bounds){UINTPTR_MAX, UINTPTR_MAX};
    thread_id = thread->id;
}

static _PyFrameEvalFunction installed(void)
{
    return _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get());
}

static bool is_taken(void)
{
    return installed() != _PyEval_EvalFrameDefault && installed() != evaluate;
}

static void install(bool is_on)
{
    if (!is_taken())
        _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(),
                                             is_on ? evaluate : _PyEval_EvalFrameDefault);
}

static void turn_evaluator(bool is_on)
{
    /* The calibration's first loop ends with a call by Python. */
    if (!is_on && !direct_distance)
        direct_distance = last_distance;
    install(is_on);
}

static void turn_both(bool is_on)
{
    loom_listener_turn(is_on);
    install(is_on);
}

static struct loom_hook evaluator = {.turn = turn_evaluator, .tells_callbacks = INLINES_CALLS};
static struct loom_hook listeners[] = {
    {.turn = loom_listener_turn, .slows_all_code = true},
    {.turn = turn_both, .slows_all_code = true, .has_c_calls = true},
};

/* The listener may have to take over in the middle of a call, which is no time to run loops. So it
 * is calibrated together with the evaluator. */
static int calibrate(enum hook wanted)
{
    enum hook before = hook;
    find_bounds(PyThreadState_Get());
    evaluator.nests_in_c = (uintptr_t)__builtin_frame_address(0) - ROOM_TO_RECURSE > bounds.floor;
    install(false);
    is_calibrating = true;
    hook = LISTENER;
    int status = loom_hook_calibrate(&listeners[wants_c_calls]);
    hook = wanted;
    if (status == 0 && wanted == EVALUATOR)
        status = loom_hook_calibrate(&evaluator);
    hook = before;
    is_calibrating = false;
    return status;
}

static void set_hook(enum hook wanted)
{
    if (hook == LISTENER && wanted != LISTENER)
        loom_listener_stop();
    if (hook != LISTENER && wanted == LISTENER)
        loom_listener_start();
    hook = wanted;
    install(hook && !deep_thread);
    if (hook == LISTENER)
        (installed() == evaluate ? loom_listener_regain_sight : loom_listener_lose_sight)();
    if (hook)
        loom_hook_announce(hook == LISTENER ? &listeners[wants_c_calls] : &evaluator);
}

/* Another tool has set an evaluator, or has set back the one that it found before ours. */
static void give_way(void)
{
    may_come_back = false;
    loom_listener_doubt_evaluator();
    set_hook(LISTENER);
}

int loom_hooks_set(unsigned wishes)
{
    if (hook == EVALUATOR && installed() != evaluate && !is_calibrating)
        give_way();
    if (hook == LISTENER)
        loom_listener_check();
    wants_c_calls = wishes & LOOM_WISH_C_CALLS;
    loom_listener_want_c_calls(wants_c_calls);
    if (!wishes)
        deep_thread = 0;
    may_come_back &= !wants_c_calls;
    /* An evaluator would miss the returns of the calls that the listener saw begin. */
    bool needs_listener = wants_c_calls || is_taken() || hook == LISTENER;
    enum hook wanted = !wishes ? NO_HOOK : needs_listener ? LISTENER : EVALUATOR;
    int status = wanted == EVALUATOR ? loom_stop_inlining_subscripts() : 0;
    if (status == 0 && wanted)
        status = calibrate(wanted);
    set_hook(status == 0 ? wanted : hook);
    return status;
}

void loom_hooks_forget(void)
{
    hook = NO_HOOK;
    thread_id = deep_thread = 0;
}

static __attribute__((noinline)) void go_deep(const PyThreadState *thread)
{
    if (!hook || is_calibrating || deep_thread)
        return;
    struct loom_effort effort = loom_effort_begin();
    may_come_back = hook == EVALUATOR;
    deep_thread = thread->id;
    set_hook(LISTENER);
    loom_effort_end(effort);
}

/* Of the calls that began meanwhile, this thread's have returned. Those of others may not have, and
 * then only the listener would see that. */
static void end_depth(const PyThreadState *thread)
{
    struct loom_effort effort = loom_effort_begin();
    deep_thread = 0;
    set_hook(may_come_back && loom_listener_heard_only(thread) && !is_taken() ? EVALUATOR
                                                                              : LISTENER);
    loom_effort_end(effort);
}

/* After a call that the listener was to record, or that saw the hooks change. */
static __attribute__((noinline)) void after_call(PyThreadState *thread)
{
    if (!hook || is_calibrating)
        return;
    if (hook == EVALUATOR) {
        give_way();
        return;
    }
    if (thread->id != thread_id)
        find_bounds(thread);
    bool was_heard = loom_listener_hears(thread);
    if (thread->id == deep_thread && (uintptr_t)__builtin_frame_address(0) > bounds.ledge)
        end_depth(thread);
    else if (!deep_thread && installed() != evaluate)
        set_hook(LISTENER);
    if (!was_heard) {
        loom_listener_catch_up(thread);
        loom_reconcile(thread, false, NULL);
    }
    /* That may have been the program's last call. */
    if (hook == LISTENER && !loom_runs_python(thread))
        loom_listener_check();
}

static __attribute__((noinline)) void before_heard_call(PyThreadState *thread)
{
    if (is_taken())
        loom_listener_trust_evaluator();
    if (!loom_listener_hears(thread) && !is_calibrating)
        loom_listener_catch_up(thread);
}

/* Counts the cost of a call that nobody wants. */
static inline loom_tag tag_of(loom_python_frame *frame, bool is_callback)
{
    enum loom_call_type type = loom_call_type_of(frame->f_code, is_callback);
#if PY_VERSION_HEX >= 0x030b0000
    loom_tag tag = 0;
    /* The call of a generator function runs its frame too, but only to make the generator. */
    if (type == LOOM_CALL_GENERATOR && frame->owner != FRAME_OWNED_BY_GENERATOR)
        type = is_callback ? LOOM_CALL_CALLBACK : LOOM_CALL_PYTHON;
    else if (!loom_known_tag(frame->f_code, &tag))
        tag = loom_make_tag(frame->f_code, frame->f_globals, NULL, is_callback);
#else
    loom_tag tag = loom_tag_of_frame(frame, frame->f_code);
#endif
    if (!tag)
        loom_costs_skip(type);
    return tag;
}

static PyObject *evaluate(PyThreadState *thread, loom_python_frame *frame, int throws)
{
    if (thread->id != thread_id)
        find_bounds(thread);
    if ((uintptr_t)__builtin_frame_address(0) < bounds.floor)
        go_deep(thread);
    last_distance = (uintptr_t)thread->cframe - (uintptr_t)__builtin_frame_address(0);
    bool is_callback = INLINES_CALLS && last_distance != direct_distance;
    loom_tag tag = hook == EVALUATOR ? tag_of(frame, is_callback) : 0;
    if (!tag && hook == EVALUATOR)
        return _PyEval_EvalFrameDefault(thread, frame, throws);

    const void *key = loom_key_of_call(frame, frame->f_code);
    if (tag)
        loom_enter(thread, key, tag, true, false);
    else if (hook == LISTENER)
        before_heard_call(thread);

    _PyFrameEvalFunction before = _PyInterpreterState_GetEvalFrameFunc(thread->interp);
    PyObject *result = _PyEval_EvalFrameDefault(thread, frame, throws);
    /* If the listener has taken over, it has seen the return. */
    if (tag && hook == EVALUATOR && !loom_calls_leave(key, loom_stack_of(thread)))
        loom_leave_slowly(thread, key, &(struct loom_live_call){key, tag});
    /* An evaluator that has passed this frame on to ours is not in the way. */
    if (hook != EVALUATOR ||
        (before == evaluate && _PyInterpreterState_GetEvalFrameFunc(thread->interp) != evaluate))
        after_call(thread);
    return result;
}

#endif
