#include "swig/cpython/mpiprof/abort.h"

#include "swig/cpython/builtins.h"

static void (*before_abort)(void);
static PyObject *python_exec_dynamic;
static PyObject *mpi4py_abort;

static PyObject *abort_job(PyObject *comm, PyObject *arguments, PyObject *keywords)
{
    PyObject *method = PyObject_CallMethod(mpi4py_abort, "__get__", "OO", comm, Py_TYPE(comm));
    if (!method)
        return NULL;
    before_abort();
    PyObject *result = PyObject_Call(method, arguments, keywords);
    Py_DECREF(method);
    return result;
}

/* Where mpi4py is not as expected, it stays as it is. */
static void replace_abort(PyObject *module)
{
    static PyMethodDef definition = {"Abort", (PyCFunction)(void (*)(void))abort_job,
                                     METH_VARARGS | METH_KEYWORDS,
                                     "Ends the job, once mpiprof has written this rank's profile."};
    PyObject *comm = PyObject_GetAttrString(module, "Comm");
    PyObject *name = comm && PyType_Check(comm) ? PyUnicode_FromString(definition.ml_name) : NULL;
    mpi4py_abort = name ? PyObject_GetAttr(comm, name) : NULL;
    PyObject *ours = mpi4py_abort ? PyDescr_NewMethod((PyTypeObject *)comm, &definition) : NULL;
    if (ours)
        loom_replace_attribute((PyTypeObject *)comm, name, ours);
    Py_XDECREF(ours);
    Py_XDECREF(name);
    Py_XDECREF(comm);
    PyErr_Clear();
}

static PyObject *exec_dynamic(PyObject *unused, PyObject *module)
{
    (void)unused;
    PyObject *result = PyObject_CallOneArg(python_exec_dynamic, module);
    if (!result || mpi4py_abort || !PyModule_Check(module))
        return result;
    PyObject *name = PyDict_GetItemString(PyModule_GetDict(module), "__name__");
    if (name && PyUnicode_Check(name) && PyUnicode_CompareWithASCIIString(name, "mpi4py.MPI") == 0)
        replace_abort(module);
    return result;
}

int loom_before_abort(void (*hook)(void))
{
    static PyMethodDef definition = {"exec_dynamic", exec_dynamic, METH_O, NULL};
    before_abort = hook;
    python_exec_dynamic = loom_replace_builtin("_imp", &definition);
    return python_exec_dynamic ? 0 : -1;
}
