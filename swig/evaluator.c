/* The hooks of Python 3.10 and 3.11. The cheapest is a frame evaluator, but it sees no C calls, and
 * it puts each call on the C stack. For C calls, and for good once a thread has used a quarter of
 * its stack, a profile function takes over. */
#include "swig/hooks.h"

#if PY_VERSION_HEX < 0x030c0000

#include <pthread.h>

#include "swig/calibration.h"
#include "swig/subscripts.h"

#define MOST_STACK ((size_t)2 << 20)
#define ROOM_TO_RECURSE ((size_t)64 << 10)

/* Python does, unless there is an evaluator. So that costs more for Python's calls than for C's. */
#define INLINES_CALLS (PY_VERSION_HEX >= 0x030b0000)

static enum hook { NO_HOOK, EVALUATOR, PROFILE } hook;
static bool wants_c_calls;
static bool went_deep;

/* Of the thread that last had the GIL. */
static uint64_t thread_id;
static uintptr_t stack_floor;

/* The C stack between a frame's evaluation and that of its caller. It has one size if Python itself
 * made the call, and others if C did. */
static uintptr_t last_distance;
static uintptr_t direct_distance;

/* Threads up to this id have been offered the profile function. */
static uint64_t newest_thread;

static int on_event(PyObject *unused, PyFrameObject *frame, int what, PyObject *argument);

/* A profile function that the program has set stays, and an audit hook may refuse ours. */
static int set_profile(bool is_on, uint64_t after)
{
    PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    newest_thread = thread->id;
    for (; thread && thread->id > after; thread = PyThreadState_Next(thread))
        if (thread->cframe && thread->c_profilefunc == (is_on ? NULL : on_event) &&
            _PyEval_SetProfile(thread, is_on ? on_event : NULL, NULL) < 0)
            return -1;
    return 0;
}

/* When the C function that starts a thread returns, that thread has a state and has not run. */
static void hook_new_threads(PyThreadState *thread)
{
    if (PyInterpreterState_ThreadHead(thread->interp)->id > newest_thread &&
        set_profile(true, newest_thread) < 0)
        PyErr_Clear();
}

static int on_event(PyObject *unused, PyFrameObject *frame, int what, PyObject *argument)
{
    (void)unused;
    PyThreadState *thread = PyThreadState_Get();
    if (hook != PROFILE)
        return 0;
    if (what == PyTrace_CALL || what == PyTrace_RETURN) {
        PyCodeObject *code = PyFrame_GetCode(frame);
        loom_tag tag = loom_tag_of_frame(frame, code);
        const void *key = loom_key_of_frame(frame, code);
        if (tag && what == PyTrace_CALL)
            loom_enter(thread, key, tag, true, true);
        else if (tag && !loom_calls_leave(key, loom_stack_of(thread)))
            loom_leave_slowly(thread, key, NULL);
        else if (!tag && what == PyTrace_CALL)
            loom_costs_skip(loom_call_type_of(code, false));
        Py_DECREF(code);
    } else if (wants_c_calls) {
        (what == PyTrace_C_CALL ? loom_enter_builtin : loom_leave_builtin)(thread, argument);
    } else if (what == PyTrace_C_CALL) {
        loom_costs_skip(LOOM_CALL_BUILTIN);
    }
    if (what == PyTrace_C_RETURN)
        hook_new_threads(thread);
    return 0;
}

static PyObject *evaluate(PyThreadState *thread, loom_python_frame *frame, int throws);

static __attribute__((noinline)) void find_stack_floor(const PyThreadState *thread)
{
    static _Thread_local uintptr_t own_floor;
    pthread_attr_t attributes;
    if (!own_floor && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *lowest;
        size_t size;
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
        own_floor = (uintptr_t)lowest + size - (size / 4 < MOST_STACK ? size / 4 : MOST_STACK);
    }
    stack_floor = own_floor ? own_floor : UINTPTR_MAX;
    thread_id = thread->id;
}

static void turn_profile(bool is_on)
{
    loom_swap_tracers(PyThreadState_Get(), NULL, is_on ? on_event : NULL);
}

static void turn_evaluator(bool is_on)
{
    /* The calibration's first loop ends with a call by Python. */
    if (!is_on && !direct_distance)
        direct_distance = last_distance;
    _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(),
                                         is_on ? evaluate : _PyEval_EvalFrameDefault);
}

static struct loom_hook evaluator = {.turn = turn_evaluator, .tells_callbacks = INLINES_CALLS};
static struct loom_hook profiles[] = {
    {.turn = turn_profile, .slows_all_code = true},
    {.turn = turn_profile, .slows_all_code = true, .has_c_calls = true},
};

/* No other thread gets the profile function by this, and no evaluator of ours is installed. */
static int calibrate_profile(void)
{
    enum hook before = hook;
    uint64_t newest = newest_thread;
    hook = PROFILE;
    newest_thread = UINT64_MAX;
    int status = loom_hook_calibrate(&profiles[wants_c_calls]);
    hook = before;
    newest_thread = newest;
    return status;
}

/* The profile function may have to take over in the middle of a call, which is no time to run
 * loops. So it is calibrated now. */
static int start_evaluator(void)
{
    if (loom_stop_inlining_subscripts() < 0 || calibrate_profile() < 0)
        return -1;
    find_stack_floor(PyThreadState_Get());
    evaluator.nests_in_c = (uintptr_t)__builtin_frame_address(0) - ROOM_TO_RECURSE > stack_floor;
    hook = EVALUATOR;
    int status = loom_hook_calibrate(&evaluator);
    if (status < 0)
        hook = NO_HOOK;
    else if (hook == EVALUATOR)
        _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), evaluate);
    return status;
}

static int set_hook(enum hook wanted)
{
    PyInterpreterState *interpreter = PyInterpreterState_Get();
    enum hook before = hook;
    if (wanted == before)
        return 0;
    if (_PyInterpreterState_GetEvalFrameFunc(interpreter) == evaluate)
        _PyInterpreterState_SetEvalFrameFunc(interpreter, _PyEval_EvalFrameDefault);
    hook = wanted == PROFILE ? PROFILE : NO_HOOK;
    if (wanted != EVALUATOR)
        return before == PROFILE || wanted == PROFILE ? set_profile(wanted == PROFILE, 0) : 0;
    return start_evaluator();
}

static void announce_costs(void)
{
    loom_hook_announce(hook == PROFILE ? &profiles[wants_c_calls] : &evaluator);
}

int loom_hooks_set(unsigned wishes)
{
    _PyFrameEvalFunction installed = _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get());
    bool is_taken = installed != _PyEval_EvalFrameDefault && installed != evaluate;
    wants_c_calls = wishes & LOOM_WISH_C_CALLS;
    /* An evaluator would miss the returns of the calls that the profile function saw begin. */
    bool needs_profile = wants_c_calls || went_deep || is_taken || hook == PROFILE;
    if (set_hook(!wishes         ? NO_HOOK
                 : needs_profile ? PROFILE
                                 : EVALUATOR) < 0 ||
        (hook == PROFILE && calibrate_profile() < 0))
        return -1;
    if (wishes)
        announce_costs();
    return 0;
}

void loom_hooks_forget(void)
{
    hook = NO_HOOK;
    thread_id = 0;
}

static __attribute__((noinline)) void go_deep(void)
{
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    went_deep = true;
    set_hook(PROFILE);
    announce_costs();
    PyErr_Restore(type, value, traceback);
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
        find_stack_floor(thread);
    if ((uintptr_t)__builtin_frame_address(0) < stack_floor)
        go_deep();
    last_distance = (uintptr_t)thread->cframe - (uintptr_t)__builtin_frame_address(0);
    bool is_callback = INLINES_CALLS && last_distance != direct_distance;
    loom_tag tag = hook == EVALUATOR ? tag_of(frame, is_callback) : 0;
    if (!tag)
        return _PyEval_EvalFrameDefault(thread, frame, throws);

    const void *key = loom_key_of_call(frame, frame->f_code);
    loom_enter(thread, key, tag, true, false);
    PyObject *result = _PyEval_EvalFrameDefault(thread, frame, throws);
    /* If a profile function has taken over, it has seen the return. */
    if (hook == EVALUATOR && !loom_calls_leave(key, loom_stack_of(thread)))
        loom_leave_slowly(thread, key, &(struct loom_live_call){key, tag});
    return result;
}

#endif
