#include "swig/cpython/mpiprof/script.h"

#include "swig/cpython/mpiprof/hooks.h"
#include "swig/cpython/mpiprof/signals.h"
#include "swig/cpython/mpiprof/watcher.h"

#if PY_VERSION_HEX < 0x030b0000
#include <frameobject.h>
typedef PyFrameObject python_frame;
#else
#if PY_VERSION_HEX < 0x030c0000
#include <internal/pycore_frame.h>
#endif
typedef struct _PyInterpreterFrame python_frame;
#endif

static struct loom_pstats_file file;
static bool has_peers;
static _PyFrameEvalFunction usual_evaluator;

static bool is_named(PyObject *text, const char *name)
{
    return text && PyUnicode_Check(text) && PyUnicode_CompareWithASCIIString(text, name) == 0;
}

/* Python runs a script from C, and a module or a folder through runpy. */
static bool is_main(python_frame *frame)
{
#if PY_VERSION_HEX >= 0x030c0000
    PyCodeObject *code = (PyCodeObject *)PyUnstable_InterpreterFrame_GetCode(frame);
    Py_DECREF(code); /* the frame keeps it */
#else
    PyCodeObject *code = frame->f_code;
#endif
    if (!is_named(code->co_name, "<module>"))
        return false;
    PyObject *caller = PyEval_GetGlobals();
    return !caller || is_named(PyDict_GetItemString(caller, "__name__"), "runpy");
}

static PyObject *evaluate(PyThreadState *thread, python_frame *frame, int throws)
{
    if (throws || !is_main(frame))
        return usual_evaluator(thread, frame, throws);
    _PyInterpreterState_SetEvalFrameFunc(thread->interp, usual_evaluator);
    /* The script gets an exception in place of its first line. */
    if (loom_signals_take(&file, has_peers) < 0 || loom_profile_hooks_start() < 0)
        return usual_evaluator(thread, frame, 1);

    pid_t owner = getpid();
    PyObject *result = usual_evaluator(thread, frame, 0);
    if (getpid() != owner)
        return result;
    /* Now rather than at exit, where a rank that has failed can wait in MPI_Finalize for ever. */
    loom_signals_finish();
    if (!loom_profile_hooks_stop())
        dprintf(STDERR_FILENO,
                "mpiprof: The script set a profiler of its own, so %s lacks the calls from then "
                "on. Switch that profiler off.\n",
                file.path);
    return result;
}

PyObject *loom_script_await(struct loom_pstats_file names, bool is_among_ranks)
{
    if (file.profile)
        return PyErr_Format(PyExc_RuntimeError, "This process has a profiled script already.");
    file =
        (struct loom_pstats_file){loom_call_profile_open(), strdup(names.path), strdup(names.draft),
                                  strdup(names.earlier), strdup(names.signature)};
    if (!file.profile || !file.path || !file.draft || !file.earlier || !file.signature)
        return PyErr_NoMemory();
    has_peers = is_among_ranks;
    loom_pstats_prepare();
    loom_watcher_start(&file);
    usual_evaluator = _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get());
    _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), evaluate);
    Py_RETURN_NONE;
}
