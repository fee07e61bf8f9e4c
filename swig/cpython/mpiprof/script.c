/* Switches cProfile on for exactly the frame of `__main__`. A frame evaluator waits for that frame,
 * and is gone before it runs. */
#include "swig/cpython/mpiprof/script.h"

#include "swig/cpython/mpiprof/mpiprof.h"
#include "swig/cpython/tracer/hooks.h"

#if PY_VERSION_HEX >= 0x030c0000
typedef struct _PyInterpreterFrame loom_python_frame;
#endif

static struct loom_script script;
static _PyFrameEvalFunction usual_evaluator;

static bool is_named(PyObject *text, const char *name)
{
    return text && PyUnicode_Check(text) && PyUnicode_CompareWithASCIIString(text, name) == 0;
}

/* Python runs a script from C, and a module or a folder through runpy. */
static bool is_main(loom_python_frame *frame)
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

static PyObject *evaluate(PyThreadState *thread, loom_python_frame *frame, int throws)
{
    if (throws || !is_main(frame))
        return usual_evaluator(thread, frame, throws);
    _PyInterpreterState_SetEvalFrameFunc(thread->interp, usual_evaluator);
    PyObject *enabled = loom_script_watch(&script) < 0
                            ? NULL
                            : PyObject_CallMethod(script.profiler, "enable", NULL);
    if (!enabled) /* the script gets the exception, in place of its first line */
        return usual_evaluator(thread, frame, 1);
    Py_DECREF(enabled);

    pid_t owner = getpid();
    PyObject *result = usual_evaluator(thread, frame, 0);
    if (getpid() != owner)
        return result;
#if PY_VERSION_HEX < 0x030c0000
    if (thread->c_profileobj != script.profiler)
        dprintf(STDERR_FILENO,
                "mpiprof: The script set a profiler of its own, so %s lacks the calls from then "
                "on. Switch that profiler off.\n",
                script.path);
#endif
    /* Now rather than at exit, where a rank that has failed can wait in MPI_Finalize for ever. */
    loom_script_finish();
    return result;
}

PyObject *loom_mpiprof_await_script(PyObject *profiler, const char *path, const char *draft,
                                    const char *earlier, const char *signature, int has_peers)
{
    if (script.profiler)
        return PyErr_Format(PyExc_RuntimeError, "This process has a profiled script already.");
    script = (struct loom_script){Py_NewRef(profiler), strdup(path),      strdup(draft),
                                  strdup(earlier),     strdup(signature), has_peers};
    if (!script.path || !script.draft || !script.earlier || !script.signature)
        return PyErr_NoMemory();
    usual_evaluator = _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get());
    _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), evaluate);
    Py_RETURN_NONE;
}
