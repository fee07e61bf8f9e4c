/* How sys.monitoring tells of a bound method around a built-in function, as pybind11 makes them. */
#ifndef LOOM_SWIG_CPYTHON_BOUND_METHODS_H
#define LOOM_SWIG_CPYTHON_BOUND_METHODS_H

#include <Python.h>
#include <stdbool.h>

#if PY_VERSION_HEX >= 0x030c0000

#include <opcode.h>

/* A call may be told with a bound method, and its return with the function in that. */
static inline PyObject *loom_unbound(PyObject *callable)
{
    while (PyMethod_Check(callable))
        callable = PyMethod_GET_FUNCTION(callable);
    return callable;
}

/* No return is told for `method(*arguments)`. */
static __attribute__((noinline, unused)) bool loom_will_tell_return(PyObject *code,
                                                                    PyObject *offset)
{
    PyObject *bytes = PyCode_GetCode((PyCodeObject *)code);
    Py_ssize_t place = bytes ? PyLong_AsSsize_t(offset) : -1;
    bool will = place >= 0 && place < PyBytes_GET_SIZE(bytes) &&
                (uint8_t)PyBytes_AS_STRING(bytes)[place] != CALL_FUNCTION_EX;
    Py_XDECREF(bytes);
    PyErr_Clear();
    return will;
}

#endif
#endif
