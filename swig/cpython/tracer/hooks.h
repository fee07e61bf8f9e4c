/* What the hooks of all versions of Python share. Up to 3.11 they are in evaluator.c, and from 3.12
 * on in monitor.c. */
#ifndef LOOM_SWIG_CPYTHON_TRACER_HOOKS_H
#define LOOM_SWIG_CPYTHON_TRACER_HOOKS_H

#include "swig/cpython/tracer/functions.h"
#include "workload/probe/costs.h"

#if PY_VERSION_HEX >= 0x030c0000

static inline const void *loom_key_of_frame(PyFrameObject *frame, PyCodeObject *code)
{
    (void)frame;
    return code;
}

#else

#if PY_VERSION_HEX >= 0x030b0000
#include <internal/pycore_frame.h>
typedef _PyInterpreterFrame loom_python_frame;
#else
typedef PyFrameObject loom_python_frame;
#endif

/* An evaluator misses the return of a call that began without it. In a recursion, the code alone
 * would not tell that call from the recorded one around it. */
static inline const void *loom_key_of_call(const loom_python_frame *frame, PyCodeObject *code)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): keys are only compared. */
    return (const void *)((uintptr_t)frame << 16 ^ (uintptr_t)code);
}

static inline const void *loom_key_of_frame(PyFrameObject *frame, PyCodeObject *code)
{
#if PY_VERSION_HEX >= 0x030b0000
    return loom_key_of_call(frame->f_frame, code);
#else
    return loom_key_of_call(frame, code);
#endif
}

static inline bool loom_runs_python(const PyThreadState *thread)
{
#if PY_VERSION_HEX >= 0x030b0000
    return thread->cframe && thread->cframe->current_frame;
#else
    return thread->frame;
#endif
}

#endif

/* `wishes` are those of loom_calls_wishes(). It may raise. If calls have got past the hooks, that
 * becomes a problem of the probes that are running. */
int loom_hooks_set(unsigned wishes);

/* Python has been finalized, and the hooks have gone with it. */
void loom_hooks_forget(void);

/* Tells the probes which functions the thread is in: those of its frames, without the innermost if
 * that `is_new`, and with `extra` unless that is NULL. */
void loom_reconcile(PyThreadState *thread, bool is_new, const struct loom_live_call *extra);

/* Sets the thread's trace and profile functions with no audit event, and leaves their objects. */
static inline void loom_swap_tracers(PyThreadState *thread, Py_tracefunc trace,
                                     Py_tracefunc profile)
{
    thread->c_tracefunc = trace;
    thread->c_profilefunc = profile;
#if PY_VERSION_HEX < 0x030c0000
    bool is_on = !thread->tracing && (trace || profile);
    thread->cframe->use_tracing = is_on ? (PY_VERSION_HEX < 0x030b0000 ? 1 : 255) : 0;
#endif
}

/* greenlet changes this at each switch. */
static inline uint64_t loom_stack_of(const PyThreadState *thread)
{
    return thread->context_ver;
}

/* `has_frame` says that the function's frame is the thread's innermost, at this moment. */
static inline void loom_enter(PyThreadState *thread, const void *key, loom_tag tag, bool is_python,
                              bool has_frame)
{
    if (LOOM_MOSTLY(loom_calls_enter(key, tag, is_python, loom_stack_of(thread))))
        return;
    loom_reconcile(thread, has_frame, NULL);
    loom_calls_enter(key, tag, is_python, loom_stack_of(thread));
}

/* After loom_calls_leave() has failed. */
static inline void loom_leave_slowly(PyThreadState *thread, const void *key,
                                     const struct loom_live_call *extra)
{
    loom_reconcile(thread, false, extra);
    loom_calls_leave(key, loom_stack_of(thread));
}

/* Returns its key, or NULL if nobody wants it. */
static inline const void *loom_enter_builtin(PyThreadState *thread, PyObject *callable)
{
    const void *key = NULL;
    loom_tag tag = loom_tag_of_builtin(callable, &key);
    if (tag)
        loom_enter(thread, key, tag, false, false);
    else
        loom_costs_skip(LOOM_CALL_BUILTIN);
    return tag ? key : NULL;
}

static inline void loom_leave_builtin(PyThreadState *thread, PyObject *callable)
{
    const void *key;
    if (loom_tag_of_builtin(callable, &key) && !loom_calls_leave(key, loom_stack_of(thread)))
        loom_leave_slowly(thread, key, NULL);
}

#endif
