#define PY_SSIZE_T_CLEAN
#include "swig/cpython/regions/region.h"

#include <structmember.h>

#define FINAL_TYPE                                                                                 \
    (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION)
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* What `region(name)` returns. It has no state, so threads and recursion can share it. */
struct marker {
    PyObject ob_base;
    PyObject *name; /* NULL for `region()`, which can only decorate */
};

struct function {
    PyObject ob_base;
    vectorcallfunc call;
};

static PyTypeObject *marker_type;
static PyObject *the_function;

/* For a name that C can't take as it is: one with a NUL, or with half a surrogate pair. */
static PyObject *encode_odd_name(PyObject *name)
{
    PyObject *bytes = PyUnicode_AsEncodedString(name, "utf-8", "surrogateescape");
    if (!bytes) {
        PyErr_Clear();
        bytes = PyUnicode_AsEncodedString(name, "utf-8", "backslashreplace");
    }
    PyObject *text =
        bytes ? PyObject_CallMethod(bytes, "replace", "y#y", "", (Py_ssize_t)1, "\\x00") : NULL;
    Py_XDECREF(bytes);
    return text;
}

void loom_python_mark_now(enum loom_mark mark, PyObject *name)
{
    if (!name || (PyUnicode_IS_COMPACT_ASCII(name) &&
                  strlen(PyUnicode_DATA(name)) == (size_t)PyUnicode_GET_LENGTH(name))) {
        loom_probe_mark_for_python(mark, name ? PyUnicode_DATA(name) : NULL);
        return;
    }
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    Py_ssize_t size;
    PyErr_Fetch(&type, &value, &traceback);
    const char *text = PyUnicode_AsUTF8AndSize(name, &size);
    PyObject *odd = NULL;
    if (!text || strlen(text) != (size_t)size) {
        PyErr_Clear();
        odd = encode_odd_name(name);
        text = odd ? PyBytes_AS_STRING(odd) : "";
    }
    loom_probe_mark_for_python(mark, text);
    Py_XDECREF(odd);
    PyErr_Restore(type, value, traceback);
}

static PyObject *refuse_name(PyObject *name)
{
    if (name && name != Py_None)
        return PyErr_Format(PyExc_TypeError, "A region's name must be a string, not %.100s.",
                            Py_TYPE(name)->tp_name);
    return PyErr_Format(PyExc_TypeError, "A region needs a name, as in region('solve'). Only a "
                                         "decorator can do without one.");
}

static PyObject *decorate(PyObject *name, PyObject *decorated)
{
    PyObject *module = PyImport_ImportModule("profiler._measure.region_decorator");
    PyObject *result =
        module ? PyObject_CallMethod(module, "decorate", "OO", name ? name : Py_None, decorated)
               : NULL;
    Py_XDECREF(module);
    return result;
}

static PyObject *marker_begin(struct marker *self, PyObject *unused)
{
    (void)unused;
    if (!self->name)
        return refuse_name(NULL);
    loom_python_mark(LOOM_MARK_BEGIN, self->name);
    return Py_NewRef(self);
}

static PyObject *marker_end(struct marker *self, PyObject *unused)
{
    (void)unused;
    if (!self->name)
        return refuse_name(NULL);
    loom_python_mark(LOOM_MARK_CHECKED_END, self->name);
    Py_RETURN_NONE;
}

static PyObject *marker_exit(struct marker *self, PyObject *const *unused, Py_ssize_t count)
{
    (void)unused, (void)count;
    if (self->name)
        loom_python_mark(LOOM_MARK_END, self->name);
    Py_RETURN_NONE;
}

static PyObject *marker_call(struct marker *self, PyObject *arguments, PyObject *keywords)
{
    if (PyTuple_GET_SIZE(arguments) != 1 || (keywords && PyDict_GET_SIZE(keywords)))
        return PyErr_Format(PyExc_TypeError, "A region decorates one function.");
    return decorate(self->name, PyTuple_GET_ITEM(arguments, 0));
}

static PyObject *marker_repr(struct marker *self)
{
    return self->name ? PyUnicode_FromFormat("region(%R)", self->name)
                      : PyUnicode_FromString("region()");
}

static PyObject *marker_reduce(struct marker *self, PyObject *unused)
{
    (void)unused;
    return Py_BuildValue("O(O)", the_function, self->name ? self->name : Py_None);
}

static void marker_free(struct marker *self)
{
    Py_XDECREF(self->name);
    PyObject_Free(self);
    Py_DECREF(marker_type);
}

static PyMethodDef marker_methods[] = {
    {"__enter__", METHOD(marker_begin), METH_NOARGS, NULL},
    {"__exit__", METHOD(marker_exit), METH_FASTCALL, NULL},
    {"begin", METHOD(marker_begin), METH_NOARGS, "Enters the region, and returns it."},
    {"end", METHOD(marker_end), METH_NOARGS, "Leaves the region."},
    {"__reduce__", METHOD(marker_reduce), METH_NOARGS, NULL},
    {0},
};

static PyType_Slot marker_slots[] = {
    {Py_tp_methods, marker_methods},
    {Py_tp_call, marker_call},
    {Py_tp_repr, marker_repr},
    {Py_tp_dealloc, marker_free},
    {0},
};

/* Finds the one optional argument, which may be given as name=. None counts as absent. */
static bool take_name(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
                      PyObject **name)
{
    Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    if (count + named > 1 ||
        (named && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, 0), "name") != 0)) {
        PyErr_Format(PyExc_TypeError, "A region takes only its name. To choose the events, use "
                                      "regions([...]) around it.");
        return false;
    }
    *name = count + named && arguments[0] != Py_None ? arguments[0] : NULL;
    return true;
}

static PyObject *function_call(PyObject *self, PyObject *const *arguments, size_t count,
                               PyObject *keywords)
{
    (void)self;
    PyObject *name;
    if (!take_name(arguments, PyVectorcall_NARGS(count), keywords, &name))
        return NULL;
    if (name && !PyUnicode_Check(name))
        return decorate(NULL, name);
    struct marker *marker = PyObject_New(struct marker, marker_type);
    if (marker)
        marker->name = Py_XNewRef(name);
    return (PyObject *)marker;
}

static PyObject *mark_named(enum loom_mark mark, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *keywords)
{
    PyObject *name;
    if (!take_name(arguments, count, keywords, &name))
        return NULL;
    if (name ? !PyUnicode_Check(name) : mark == LOOM_MARK_BEGIN)
        return refuse_name(name);
    loom_python_mark(mark, name);
    Py_RETURN_NONE;
}

static PyObject *function_begin(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                                PyObject *keywords)
{
    (void)self;
    return mark_named(LOOM_MARK_BEGIN, arguments, count, keywords);
}

static PyObject *function_end(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                              PyObject *keywords)
{
    (void)self;
    return mark_named(LOOM_MARK_CHECKED_END, arguments, count, keywords);
}

static PyObject *function_repr(PyObject *self)
{
    (void)self;
    return PyUnicode_FromString("<profiler.region>");
}

/* It is pickled by its name, as a function is. */
static PyObject *function_reduce(PyObject *self, PyObject *unused)
{
    (void)self, (void)unused;
    return PyUnicode_FromString("region");
}

static PyMethodDef function_methods[] = {
    {"begin", METHOD(function_begin), METH_FASTCALL | METH_KEYWORDS,
     "begin($self, /, name)\n--\n\nEnters a region."},
    {"end", METHOD(function_end), METH_FASTCALL | METH_KEYWORDS,
     "end($self, /, name=None)\n--\n\n"
     "Leaves this thread's latest region of that name, or else its innermost one."},
    {"__reduce__", METHOD(function_reduce), METH_NOARGS, NULL},
    {0},
};

static PyMemberDef function_members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(struct function, call), READONLY, NULL},
    {0},
};

static PyType_Slot function_slots[] = {
    {Py_tp_doc,
     "Names a block of code: `with region('solve'):`, `@region`, `@region('solve')`, or\n"
     "`region.begin('solve')` and `region.end('solve')`.\n\n"
     "Inside `regions()` or under `perfloom record` it is counted. Otherwise it does nothing."},
    {Py_tp_methods, function_methods},
    {Py_tp_members, function_members},
    {Py_tp_call, PyVectorcall_Call},
    {Py_tp_repr, function_repr},
    {0},
};

PyObject *loom_region_function(void)
{
    static PyType_Spec marker = {"profiler.Marker", sizeof(struct marker), 0, FINAL_TYPE,
                                 marker_slots};
    static PyType_Spec function = {"profiler.region", sizeof(struct function), 0,
                                   FINAL_TYPE | Py_TPFLAGS_HAVE_VECTORCALL, function_slots};
    if (the_function)
        return Py_NewRef(the_function);
    marker_type = (PyTypeObject *)PyType_FromSpec(&marker);
    PyObject *type = marker_type ? PyType_FromSpec(&function) : NULL;
    struct function *self = type ? PyObject_New(struct function, (PyTypeObject *)type) : NULL;
    Py_XDECREF(type);
    if (self)
        self->call = function_call;
    the_function = (PyObject *)self;
    return Py_XNewRef(the_function);
}
