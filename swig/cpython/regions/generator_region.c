/* A generator or a coroutine is in its region only while it runs, and not while it is suspended. */
#include "swig/cpython/regions/region.h"

struct generator {
    PyObject ob_base;
    PyObject *name;
    PyObject *inner;
    bool has_begun;
};

static void enter(struct generator *self)
{
    loom_python_mark(self->has_begun ? LOOM_MARK_RESUME : LOOM_MARK_BEGIN, self->name);
    self->has_begun = true;
}

static PySendResult generator_send_fast(struct generator *self, PyObject *value, PyObject **result)
{
    enter(self);
    PySendResult outcome = PyIter_Send(self->inner, value, result);
    loom_python_mark(LOOM_MARK_END, self->name);
    return outcome;
}

static PyObject *generator_send(struct generator *self, PyObject *value)
{
    PyObject *result;
    if (generator_send_fast(self, value, &result) != PYGEN_RETURN)
        return result;
    /* Made here, or a tuple would be taken for the exception's arguments. */
    PyObject *stop = PyObject_CallOneArg(PyExc_StopIteration, result);
    if (stop)
        PyErr_SetObject(PyExc_StopIteration, stop);
    Py_XDECREF(stop);
    Py_DECREF(result);
    return NULL;
}

static PyObject *generator_next(struct generator *self)
{
    return generator_send(self, Py_None);
}

static PyObject *forward(struct generator *self, const char *method, PyObject *argument)
{
    PyObject *function = PyObject_GetAttrString(self->inner, method);
    if (!function)
        return NULL;
    enter(self);
    PyObject *result = PyObject_CallFunctionObjArgs(function, argument, NULL);
    loom_python_mark(LOOM_MARK_END, self->name);
    Py_DECREF(function);
    return result;
}

/* Python may pass a type, a value and a traceback, and warns if that form is passed on. */
static PyObject *generator_throw(struct generator *self, PyObject *arguments)
{
    PyObject *type;
    PyObject *value = Py_None;
    PyObject *traceback = Py_None;
    if (!PyArg_UnpackTuple(arguments, "throw", 1, 3, &type, &value, &traceback))
        return NULL;
    if (value == Py_None && traceback == Py_None)
        return forward(self, "throw", type);
    if (traceback != Py_None && !PyTraceBack_Check(traceback))
        return PyErr_Format(PyExc_TypeError, "The third argument of throw() is no traceback.");
    if (!PyExceptionClass_Check(type)) {
        if (value != Py_None)
            return PyErr_Format(PyExc_TypeError, "throw() takes a value only with a class.");
        value = type;
    }
    Py_INCREF(type), Py_INCREF(value), Py_INCREF(traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (PyExceptionInstance_Check(value) && PyTraceBack_Check(traceback))
        PyException_SetTraceback(value, traceback);
    PyObject *result = forward(self, "throw", value);
    Py_XDECREF(type), Py_XDECREF(value), Py_XDECREF(traceback);
    return result;
}

static PyObject *generator_close(struct generator *self, PyObject *unused)
{
    (void)unused;
    return forward(self, "close", NULL);
}

static int generator_traverse(struct generator *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->inner);
    return 0;
}

static void generator_free(struct generator *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    Py_DECREF(self->name);
    Py_DECREF(self->inner);
    PyObject_GC_Del(self);
    Py_DECREF(type);
}

static PyMethodDef methods[] = {
    {"send", (PyCFunction)generator_send, METH_O, NULL},
    {"throw", (PyCFunction)generator_throw, METH_VARARGS, NULL},
    {"close", (PyCFunction)generator_close, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_methods, methods},          {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, generator_next},  {Py_am_await, PyObject_SelfIter},
    {Py_am_send, generator_send_fast}, {Py_tp_traverse, generator_traverse},
    {Py_tp_dealloc, generator_free},   {0},
};

PyObject *loom_region_generator(PyObject *name, PyObject *inner, int resumes)
{
    static PyType_Spec spec = {
        "profiler._native.GeneratorRegion", sizeof(struct generator), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    static PyTypeObject *type;
    if (!PyUnicode_Check(name))
        return PyErr_Format(PyExc_TypeError, "a string is required");
    if (!type)
        type = (PyTypeObject *)PyType_FromSpec(&spec);
    struct generator *self = type ? PyObject_GC_New(struct generator, type) : NULL;
    if (!self)
        return NULL;
    self->name = Py_NewRef(name);
    self->inner = Py_NewRef(inner);
    self->has_begun = resumes;
    PyObject_GC_Track(self);
    return (PyObject *)self;
}
