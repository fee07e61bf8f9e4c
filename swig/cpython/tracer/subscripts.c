#include "swig/cpython/tracer/subscripts.h"

#include <Python.h>
#include <stdbool.h>

#if PY_MAJOR_VERSION == 3 && PY_MINOR_VERSION == 11

#define CALL_4 "r(f)();r(f)();r(f)();r(f)();"
#define CALL_32 CALL_4 CALL_4 CALL_4 CALL_4 CALL_4 CALL_4 CALL_4 CALL_4

/* Once the loop has warmed the code up, each call is specialised, for which `f` gets a version. */
static const char source[] = "def f(): pass\n"
                             "def burn(r, f):\n"
                             "    for _ in range(9): pass\n"
                             "    " CALL_32 CALL_32 CALL_32 CALL_32 "\n"
                             "def again(r): type(burn)(burn.__code__.replace(), globals())(r, f)\n";

static PyObject *forget_version(PyObject *self, PyObject *function)
{
    (void)self;
    if (PyFunction_Check(function))
        ((PyFunctionObject *)function)->func_version = 0;
    return Py_NewRef(function);
}

static int use_up_versions(void)
{
    static PyMethodDef method = {"forget_version", forget_version, METH_O};
    PyObject *globals = PyDict_New();
    PyObject *result = globals ? PyRun_String(source, Py_file_input, globals, globals) : NULL;
    PyObject *forget = result ? PyCFunction_New(&method, NULL) : NULL;
    for (int round = 0; forget && result && round < 1024; round++) {
        Py_SETREF(result, PyObject_CallOneArg(PyDict_GetItemString(globals, "again"), forget));
        if (((PyFunctionObject *)PyDict_GetItemString(globals, "f"))->func_version > UINT16_MAX)
            break;
    }
    Py_XDECREF(forget);
    Py_XDECREF(result);
    Py_XDECREF(globals);
    return PyErr_Occurred() ? -1 : 0;
}

/* Each type is reached through its first base alone. */
static void forget_methods(PyTypeObject *type)
{
    PyObject *method = type->tp_dict ? PyDict_GetItemString(type->tp_dict, "__getitem__") : NULL;
    if (method)
        Py_DECREF(forget_version(NULL, method));
    PyObject *children = PyObject_CallMethod((PyObject *)&PyType_Type, "__subclasses__", "O", type);
    for (Py_ssize_t i = 0; children && i < PyList_GET_SIZE(children); i++) {
        PyTypeObject *child = (PyTypeObject *)PyList_GET_ITEM(children, i);
        if (child->tp_base == type)
            forget_methods(child);
    }
    Py_XDECREF(children);
}

int loom_stop_inlining_subscripts(void)
{
    static bool is_done;
    if (is_done || Py_Version >= 0x030b0700)
        return 0;
    /* Python specialises nothing under a profile or a trace function, nor should those see this. */
    PyThreadState *thread = PyThreadState_Get();
    PyThreadState_EnterTracing(thread);
    is_done = use_up_versions() == 0;
    PyThreadState_LeaveTracing(thread);
    if (!is_done)
        return -1;
    forget_methods(&PyBaseObject_Type);
    PyErr_Clear();
    return 0;
}

#else

int loom_stop_inlining_subscripts(void)
{
    return 0;
}

#endif
