/* Puts functions of ours in the place of Python's built-in ones. Each needs the GIL. */
#ifndef LOOM_SWIG_CPYTHON_BUILTINS_H
#define LOOM_SWIG_CPYTHON_BUILTINS_H

#include <Python.h>

/* Ours gets the same name, module and documentation, so that profiles and pickles have it as they
 * would the other. Returns the one that was there, or NULL with an exception. */
PyObject *loom_replace_builtin(const char *module_name, PyMethodDef *definition);

/* Sets an attribute of an extension type, which Python code can't. It may raise. */
int loom_replace_attribute(PyTypeObject *type, PyObject *name, PyObject *value);

/* From now on os._exit calls `hook` first, with the GIL, and also in forks. An extension module can
 * have one such hook. It may raise. */
int loom_before_exit(void (*hook)(void));

#endif
