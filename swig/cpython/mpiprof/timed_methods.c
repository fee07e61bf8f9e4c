#include "swig/cpython/mpiprof/timed_methods.h"

#include <structmember.h>

#include "swig/cpython/mpiprof/statistics.h"

struct timed {
    PyObject ob_base;
    vectorcallfunc call;
    PyObject *statistics;
    PyObject *operation;
    PyObject *function;
    PyObject *adopters;
};

static PyTypeObject *timed_type;
static PyObject *statistics_name;
static PyObject *requests_name;

/* A call that another one makes, as a subclass's bcast may make a Bcast, is a part of that. */
static _Thread_local bool is_in_call;

static PyObject *statistics_of_requests(PyObject *const *arguments, Py_ssize_t count,
                                        PyObject *keywords)
{
    PyObject *requests = count > 1 ? arguments[1] : NULL;
    for (Py_ssize_t i = 0; !requests && keywords && i < PyTuple_GET_SIZE(keywords); i++)
        if (PyUnicode_Compare(PyTuple_GET_ITEM(keywords, i), requests_name) == 0)
            requests = arguments[count + i];
    /* Looking into another kind of sequence would run the program's code once more. */
    if (!requests || !(PyList_Check(requests) || PyTuple_Check(requests)))
        return NULL;
    PyObject **items = PySequence_Fast_ITEMS(requests);
    for (Py_ssize_t i = 0; i < Py_SIZE(requests); i++) {
        PyObject *statistics = _PyType_Lookup(Py_TYPE(items[i]), statistics_name);
        if (statistics && loom_statistics_check(statistics))
            return statistics;
    }
    return NULL;
}

static PyObject *adopt(const struct timed *self, PyObject *result)
{
    /* If a subclass has kept the request, its handle would be completed through two objects. */
    PyObject *adopter = result && self->adopters != Py_None && Py_REFCNT(result) == 1
                            ? PyDict_GetItem(self->adopters, (PyObject *)Py_TYPE(result))
                            : NULL;
    if (adopter)
        Py_SETREF(result, PyObject_CallOneArg(adopter, result));
    return result;
}

static PyObject *timed_call(PyObject *object, PyObject *const *arguments, size_t count,
                            PyObject *keywords)
{
    const struct timed *self = (struct timed *)object;
    PyObject *statistics =
        self->statistics != Py_None
            ? self->statistics
            : statistics_of_requests(arguments, PyVectorcall_NARGS(count), keywords);
    if (!statistics || is_in_call)
        return adopt(self, PyObject_Vectorcall(self->function, arguments, count, keywords));

    PyObject *result = NULL;
    struct loom_open_call call;
    Py_INCREF(statistics); /* another thread may take the requests out of their list */
    is_in_call = true;
    if (loom_statistics_enter((struct loom_statistics *)statistics, self->operation, &call) == 0) {
        result = PyObject_Vectorcall(self->function, arguments, count, keywords);
        loom_statistics_leave((struct loom_statistics *)statistics, &call);
    }
    is_in_call = false;
    Py_DECREF(statistics);
    return adopt(self, result);
}

static PyObject *timed_bind(PyObject *self, PyObject *instance, PyObject *type)
{
    (void)type;
    return instance ? PyMethod_New(self, instance) : Py_NewRef(self);
}

/* So help() and inspect.signature() show mpi4py's method. */
static PyObject *timed_borrow(struct timed *self, void *name)
{
    return PyObject_GetAttrString(self->function, name);
}

static PyObject *timed_repr(struct timed *self)
{
    return PyUnicode_FromFormat("<timed %R>", self->function);
}

static int timed_traverse(struct timed *self, visitproc visit, void *arg)
{
    Py_VISIT(self->function);
    Py_VISIT(self->adopters);
    Py_VISIT(Py_TYPE(self));
    return 0;
}

static void timed_free(struct timed *self)
{
    PyObject_GC_UnTrack(self);
    Py_DECREF(self->statistics);
    Py_DECREF(self->operation);
    Py_DECREF(self->function);
    Py_DECREF(self->adopters);
    PyObject_GC_Del(self);
    Py_DECREF(timed_type);
}

static PyMemberDef timed_members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(struct timed, call), READONLY, NULL},
    {"__wrapped__", T_OBJECT, offsetof(struct timed, function), READONLY, NULL},
    {0},
};

static PyGetSetDef timed_attributes[] = {
    {"__doc__", (getter)timed_borrow, NULL, NULL, "__doc__"},
    {"__name__", (getter)timed_borrow, NULL, NULL, "__name__"},
    {"__qualname__", (getter)timed_borrow, NULL, NULL, "__qualname__"},
    {0},
};

static PyType_Slot timed_slots[] = {
    {Py_tp_call, PyVectorcall_Call}, {Py_tp_descr_get, timed_bind},
    {Py_tp_members, timed_members},  {Py_tp_getset, timed_attributes},
    {Py_tp_repr, timed_repr},        {Py_tp_traverse, timed_traverse},
    {Py_tp_dealloc, timed_free},     {0},
};

static bool prepare(void)
{
    static PyType_Spec spec = {"mpiprof.Timed", sizeof(struct timed), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE |
                                   Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_HAVE_GC |
                                   Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR,
                               timed_slots};
    if (timed_type)
        return true;
    statistics_name = PyUnicode_InternFromString("_statistics");
    requests_name = statistics_name ? PyUnicode_InternFromString("requests") : NULL;
    timed_type = requests_name ? (PyTypeObject *)PyType_FromSpec(&spec) : NULL;
    return timed_type;
}

PyObject *loom_timed_method(PyObject *statistics, PyObject *operation, PyObject *function,
                            PyObject *adopters)
{
    if ((statistics != Py_None && !loom_statistics_check(statistics)) ||
        !PyUnicode_CheckExact(operation) || (adopters != Py_None && !PyDict_Check(adopters)))
        return PyErr_Format(PyExc_TypeError,
                            "statistics, a name, a callable and a dict are required");
    struct timed *self = prepare() ? PyObject_GC_New(struct timed, timed_type) : NULL;
    if (!self)
        return NULL;
    self->call = timed_call;
    self->statistics = Py_NewRef(statistics);
    self->operation = Py_NewRef(operation);
    self->function = Py_NewRef(function);
    self->adopters = Py_NewRef(adopters);
    PyObject_GC_Track(self);
    return (PyObject *)self;
}
