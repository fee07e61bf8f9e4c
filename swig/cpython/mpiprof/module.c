/* profiler._mpiprof: what the package mpiprof does in C. python/profiler/_mpiprof.pyi describes it.
 */
#include "swig/cpython/builtins.h"
#include "swig/cpython/mpiprof/script.h"
#include "swig/cpython/mpiprof/statistics.h"
#include "swig/cpython/mpiprof/timed_methods.h"

static PyObject *timed(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *statistics;
    PyObject *operation;
    PyObject *function;
    PyObject *adopters;
    if (!PyArg_ParseTuple(arguments, "OOOO", &statistics, &operation, &function, &adopters))
        return NULL;
    return loom_timed_method(statistics, operation, function, adopters);
}

static PyObject *replace(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyTypeObject *type;
    PyObject *name;
    PyObject *value;
    if (!PyArg_ParseTuple(arguments, "O!UO", &PyType_Type, &type, &name, &value))
        return NULL;
    if (!type->tp_dict)
        return PyErr_Format(PyExc_TypeError, "an extension type is required");
    return loom_replace_attribute(type, name, value) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *await_script(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct loom_pstats_file names = {0};
    int has_peers;
    if (!PyArg_ParseTuple(arguments, "yyyyp", &names.path, &names.draft, &names.earlier,
                          &names.signature, &has_peers))
        return NULL;
    return loom_script_await(names, has_peers);
}

PyMODINIT_FUNC PyInit__mpiprof(void)
{
    static PyMethodDef functions[] = {
        {"timed", timed, METH_VARARGS, NULL},
        {"replace", replace, METH_VARARGS, NULL},
        {"await_script", await_script, METH_VARARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "profiler._mpiprof", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &loom_statistics_type) < 0)
        Py_CLEAR(module);
    return module;
}
