/* The hooks of Python 3.10 and 3.11. The cheapest is a frame evaluator, but it sees no C calls, and
 * it puts each call on the C stack. For C calls, and for good once a thread has used a quarter of
 * its stack, a profile function takes over. */
#include "swig/hooks.h"

#if PY_VERSION_HEX < 0x030c0000

#include <pthread.h>

#include "swig/subscripts.h"

#define MOST_STACK ((size_t)2 << 20)

static enum hook { NO_HOOK, EVALUATOR, PROFILE } hook;
static bool wants_c_calls;
static bool went_deep;

/* Of the thread that last had the GIL. */
static uint64_t thread_id;
static uintptr_t stack_floor;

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
        Py_DECREF(code);
    } else if (wants_c_calls) {
        (what == PyTrace_C_CALL ? loom_enter_builtin : loom_leave_builtin)(thread, argument);
    }
    if (what == PyTrace_C_RETURN)
        hook_new_threads(thread);
    return 0;
}

static PyObject *evaluate(PyThreadState *thread, loom_python_frame *frame, int throws);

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
    if (loom_stop_inlining_subscripts() < 0)
        return -1;
    _PyInterpreterState_SetEvalFrameFunc(interpreter, evaluate);
    hook = EVALUATOR;
    return 0;
}

int loom_hooks_set(unsigned wishes)
{
    _PyFrameEvalFunction installed = _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get());
    bool is_taken = installed != _PyEval_EvalFrameDefault && installed != evaluate;
    wants_c_calls = wishes & LOOM_WISH_C_CALLS;
    /* An evaluator would miss the returns of the calls that the profile function saw begin. */
    bool needs_profile = wants_c_calls || went_deep || is_taken || hook == PROFILE;
    return set_hook(!wishes ? NO_HOOK : needs_profile ? PROFILE : EVALUATOR);
}

void loom_hooks_forget(void)
{
    hook = NO_HOOK;
    thread_id = 0;
}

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

static __attribute__((noinline)) void go_deep(void)
{
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    went_deep = true;
    set_hook(PROFILE);
    PyErr_Restore(type, value, traceback);
}

static inline loom_tag tag_of(loom_python_frame *frame)
{
#if PY_VERSION_HEX >= 0x030b0000
    loom_tag tag;
    /* The call of a generator function runs its frame too, but only to make the generator. */
    if ((frame->f_code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)) &&
        frame->owner != FRAME_OWNED_BY_GENERATOR)
        return 0;
    return loom_known_tag(frame->f_code, &tag)
               ? tag
               : loom_make_tag(frame->f_code, frame->f_globals, NULL);
#else
    return loom_tag_of_frame(frame, frame->f_code);
#endif
}

static PyObject *evaluate(PyThreadState *thread, loom_python_frame *frame, int throws)
{
    if (thread->id != thread_id)
        find_stack_floor(thread);
    if ((uintptr_t)__builtin_frame_address(0) < stack_floor)
        go_deep();
    loom_tag tag = hook == EVALUATOR ? tag_of(frame) : 0;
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
