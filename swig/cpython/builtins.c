#include "swig/cpython/builtins.h"

/* mpiprof's and scorep's. */
static void (*exit_hooks[2])(void);
static size_t exit_hook_count;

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

static PyObject *exit_at_once(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    (void)module;
    static char *names[] = {"status", NULL};
    int status;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "i:_exit", names, &status))
        return NULL;
    while (exit_hook_count)
        exit_hooks[--exit_hook_count]();
    _exit(status);
}

static int replace_exit(void)
{
    static PyMethodDef definition = {"_exit", (PyCFunction)(void (*)(void))exit_at_once,
                                     METH_VARARGS | METH_KEYWORDS, NULL};
    PyObject *theirs = loom_replace_builtin("posix", &definition);
    PyObject *posix = theirs ? PyImport_ImportModule("posix") : NULL;
    PyObject *os = posix ? PyImport_ImportModule("os") : NULL;
    int result = os ? 0 : -1;
    /* What the program has put there itself stays. */
    if (os && PyDict_GetItemString(PyModule_GetDict(os), "_exit") == theirs)
        result = PyObject_SetAttrString(os, "_exit",
                                        PyDict_GetItemString(PyModule_GetDict(posix), "_exit"));
    Py_XDECREF(os);
    Py_XDECREF(posix);
    Py_XDECREF(theirs);
    return result;
}

int loom_before_exit(void (*hook)(void))
{
    if (!exit_hook_count && replace_exit() < 0)
        return -1;
    for (size_t i = 0; i < exit_hook_count; i++)
        if (exit_hooks[i] == hook)
            return 0;
    assert(exit_hook_count < Py_ARRAY_LENGTH(exit_hooks));
    exit_hooks[exit_hook_count++] = hook;
    return 0;
}
