/* Writes what cProfile has recorded as the file that pstats reads. */
#include "swig/cpython/mpiprof/script.h"

#include <fcntl.h>
#include <marshal.h>

/* The fields of an entry of Profiler.getstats(). Those of its callees lack the last. */
enum { CODE, CALLS, RECURSIVE_CALLS, TOTAL_TIME, OWN_TIME, CALLEES };
/* A function's row has the two counts, the two times, and then a dict of its callers' rows. */
enum { CALLERS = 4 };

static PyObject *label_of(PyObject *entry)
{
    PyObject *function = PyStructSequence_GetItem(entry, CODE);
    if (!PyCode_Check(function))
        return Py_BuildValue("siO", "~", 0, function);
    const PyCodeObject *code = (PyCodeObject *)function;
    return Py_BuildValue("OiO", code->co_filename, code->co_firstlineno, code->co_name);
}

/* Adds `entry` to the row of `rows` that has the label of `named`. Functions can share a label, as
 * two lambdas on one line do. */
static int add(PyObject *rows, PyObject *named, PyObject *entry, bool is_caller)
{
    PyObject *label = label_of(named);
    if (!label)
        return -1;
    long long counts[2] = {0};
    double own = 0;
    double total = 0;
    PyObject *callers = NULL;
    PyObject *old = PyDict_GetItem(rows, label);
    if (old)
        PyArg_ParseTuple(old, "LLdd|O", &counts[0], &counts[1], &own, &total, &callers);
    long long calls = PyLong_AsLongLong(PyStructSequence_GetItem(entry, CALLS));
    /* pstats has all calls first in a caller's row, and second in a function's. */
    counts[!is_caller] += calls;
    counts[is_caller] +=
        calls - PyLong_AsLongLong(PyStructSequence_GetItem(entry, RECURSIVE_CALLS));
    own += PyFloat_AsDouble(PyStructSequence_GetItem(entry, OWN_TIME));
    total += PyFloat_AsDouble(PyStructSequence_GetItem(entry, TOTAL_TIME));
    PyObject *row = is_caller ? Py_BuildValue("LLdd", counts[0], counts[1], own, total)
                              : Py_BuildValue("LLddN", counts[0], counts[1], own, total,
                                              callers ? Py_NewRef(callers) : PyDict_New());
    int result = row ? PyDict_SetItem(rows, label, row) : -1;
    Py_XDECREF(row);
    Py_DECREF(label);
    return result;
}

static int add_as_caller(PyObject *rows, PyObject *entry)
{
    PyObject *callees = PyStructSequence_GetItem(entry, CALLEES);
    for (Py_ssize_t i = 0; PyList_Check(callees) && i < PyList_GET_SIZE(callees); i++) {
        PyObject *callee = PyList_GET_ITEM(callees, i);
        PyObject *label = label_of(callee);
        if (!label)
            return -1;
        PyObject *row = PyDict_GetItem(rows, label);
        Py_DECREF(label);
        if (row && add(PyTuple_GET_ITEM(row, CALLERS), entry, callee, true) < 0)
            return -1;
    }
    return 0;
}

static PyObject *serialise(PyObject *profiler)
{
    /* That also ends the calls which are open. */
    PyObject *stopped = PyObject_CallMethod(profiler, "disable", NULL);
    PyObject *entries = stopped ? PyObject_CallMethod(profiler, "getstats", NULL) : NULL;
    PyObject *rows = entries ? PyDict_New() : NULL;
    for (Py_ssize_t i = 0; rows && i < PyList_GET_SIZE(entries); i++)
        if (add(rows, PyList_GET_ITEM(entries, i), PyList_GET_ITEM(entries, i), false) < 0)
            Py_CLEAR(rows);
    for (Py_ssize_t i = 0; rows && i < PyList_GET_SIZE(entries); i++)
        if (add_as_caller(rows, PyList_GET_ITEM(entries, i)) < 0)
            Py_CLEAR(rows);
    PyObject *bytes = rows ? PyMarshal_WriteObjectToString(rows, Py_MARSHAL_VERSION) : NULL;
    Py_XDECREF(rows);
    Py_XDECREF(entries);
    Py_XDECREF(stopped);
    return bytes;
}

/* Returns 0 or an error number. */
static int store(const struct loom_script *script, const char *data, size_t size)
{
    int file = open(script->draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (file < 0)
        return errno;
    int error = 0;
    for (size_t done = 0; done < size && !error;) {
        ssize_t written = write(file, data + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            error = errno;
    }
    if (close(file) < 0 && !error)
        error = errno;
    if (!error && rename(script->draft, script->path) < 0)
        error = errno;
    unlink(error ? script->draft : script->earlier);
    return error;
}

void loom_script_write(const struct loom_script *script)
{
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    int collects = PyGC_Disable(); /* a collection would run the script's finalizers */
    PyObject *bytes = serialise(script->profiler);
    if (bytes) /* pstats reads the first object, and no further */
        PyBytes_ConcatAndDel(&bytes, PyBytes_FromString(script->signature));
    int error =
        bytes ? store(script, PyBytes_AS_STRING(bytes), (size_t)PyBytes_GET_SIZE(bytes)) : 0;
    if (!bytes)
        dprintf(STDERR_FILENO, "mpiprof: %s is not written, as cProfile raised %s.\n", script->path,
                PyExceptionClass_Name(PyErr_Occurred()));
    else if (error)
        dprintf(STDERR_FILENO, "mpiprof: Cannot write %s: %s. Give another path with -o.\n",
                script->path, strerror(error));
    Py_XDECREF(bytes);
    if (collects)
        PyGC_Enable();
    PyErr_Restore(type, value, traceback);
}
