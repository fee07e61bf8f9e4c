#include "swig/cpython/builtins.h"

/* Each extension module has its own two, so one's _exit may lead to the other's. */
static void (*exit_hook)(void);
static PyObject *next_exit;

PyObject *loom_replace_builtin(const char *module_name, PyMethodDef *definition)
{
    PyObject *module = PyImport_ImportModule(module_name);
    PyObject *name = module ? PyModule_GetNameObject(module) : NULL;
    PyObject *theirs = name ? PyObject_GetAttrString(module, definition->ml_name) : NULL;
    if (theirs && PyCFunction_Check(theirs))
        definition->ml_doc = ((PyCFunctionObject *)theirs)->m_ml->ml_doc;
    PyObject *ours = theirs ? PyCFunction_NewEx(definition, module, name) : NULL;
    if (!ours || PyObject_SetAttrString(module, definition->ml_name, ours) < 0)
        Py_CLEAR(theirs);
    Py_XDECREF(ours);
    Py_XDECREF(name);
    Py_XDECREF(module);
    return theirs;
}

int loom_replace_attribute(PyTypeObject *type, PyObject *name, PyObject *value)
{
    PyType_Modified(type); /* first, as its cache only borrows the old value */
    return PyDict_SetItem(type->tp_dict, name, value);
}

static PyObject *exit_at_once(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    (void)module;
    static char *names[] = {"status", NULL};
    int status;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "i:_exit", names, &status))
        return NULL;
    exit_hook();
    return PyObject_Call(next_exit, arguments, keywords);
}

int loom_before_exit(void (*hook)(void))
{
    static PyMethodDef definition = {"_exit", (PyCFunction)(void (*)(void))exit_at_once,
                                     METH_VARARGS | METH_KEYWORDS, NULL};
    exit_hook = hook;
    if (next_exit)
        return 0;
    next_exit = loom_replace_builtin("posix", &definition);
    PyObject *posix = next_exit ? PyImport_ImportModule("posix") : NULL;
    PyObject *os = posix ? PyImport_ImportModule("os") : NULL;
    int result = os ? 0 : -1;
    /* What the program has put there itself stays. */
    if (os && PyDict_GetItemString(PyModule_GetDict(os), "_exit") == next_exit)
        result = PyObject_SetAttrString(os, "_exit",
                                        PyDict_GetItemString(PyModule_GetDict(posix), "_exit"));
    Py_XDECREF(os);
    Py_XDECREF(posix);
    return result;
}
