#include "swig/convert.h"

#include "workload/base/containers.h"
#include "workload/base/masking.h"

static PyObject *from_text(const char *text)
{
    return text ? PyUnicode_DecodeFSDefault(text) : Py_NewRef(Py_None);
}

static PyObject *from_list(const struct loom_field *field, const struct loom_list *list)
{
    PyObject *result = PyList_New((Py_ssize_t)list->count);
    for (size_t i = 0; result && i < list->count; i++) {
        PyObject *item = field->items
                             ? loom_python_from_struct(field->items,
                                                       (char *)list->items + i * field->items->size)
                             : from_text(*LOOM_AT(char *, *list, i));
        if (item)
            PyList_SET_ITEM(result, (Py_ssize_t)i, item);
        else
            Py_CLEAR(result);
    }
    return result;
}

static PyObject *from_field(const struct loom_field *field, const void *member)
{
    switch (field->type) {
    case LOOM_FIELD_UNSIGNED:
        return PyLong_FromUnsignedLongLong(*(const uint64_t *)member);
    case LOOM_FIELD_SIGNED:
        return PyLong_FromLongLong(*(const int64_t *)member);
    case LOOM_FIELD_REAL:
        return PyFloat_FromDouble(*(const double *)member);
    case LOOM_FIELD_TEXT:
        return from_text(*(const char *const *)member);
    case LOOM_FIELD_STRUCT:
        return loom_python_from_struct(field->items, member);
    default:
        return from_list(field, member);
    }
}

PyObject *loom_python_from_struct(const struct loom_schema *schema, const void *object)
{
    PyObject *dict = PyDict_New();
    for (const struct loom_field *field = schema->fields; dict && field->tag; field++) {
        PyObject *value = from_field(field, (const char *)object + field->offset);
        if (!value || PyDict_SetItemString(dict, field->name, value) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(value);
    }
    return dict;
}

static void to_text(PyObject *value, char **text)
{
    PyObject *encoded;
    if (!PyUnicode_FSConverter(value, (void *)&encoded))
        return;
    *text = strdup(PyBytes_AS_STRING(encoded));
    Py_DECREF(encoded);
    if (!*text)
        PyErr_NoMemory();
}

static void to_list(PyObject *value, const struct loom_field *field, struct loom_list *list)
{
    PyObject *items = PySequence_Tuple(value);
    for (Py_ssize_t i = 0; items && i < PyTuple_GET_SIZE(items) && !PyErr_Occurred(); i++) {
        void *slot = loom_list_add(list, field->items ? field->items->size : sizeof(char *));
        if (!slot)
            PyErr_NoMemory();
        else if (field->items)
            loom_python_to_struct(PyTuple_GET_ITEM(items, i), field->items, slot);
        else
            to_text(PyTuple_GET_ITEM(items, i), slot);
    }
    Py_XDECREF(items);
}

static void to_field(PyObject *value, const struct loom_field *field, void *member)
{
    switch (field->type) {
    case LOOM_FIELD_UNSIGNED:
        *(uint64_t *)member = PyLong_AsUnsignedLongLong(value);
        break;
    case LOOM_FIELD_SIGNED:
        *(int64_t *)member = PyLong_AsLongLong(value);
        break;
    case LOOM_FIELD_REAL:
        *(double *)member = PyFloat_AsDouble(value);
        break;
    case LOOM_FIELD_TEXT:
        to_text(value, member);
        break;
    case LOOM_FIELD_STRUCT:
        loom_python_to_struct(value, field->items, member);
        break;
    default:
        to_list(value, field, member);
    }
}

int loom_python_to_struct(PyObject *dict, const struct loom_schema *schema, void *object)
{
    if (!PyDict_Check(dict))
        PyErr_SetString(PyExc_TypeError, "a dict is required");
    for (const struct loom_field *field = schema->fields; field->tag && !PyErr_Occurred();
         field++) {
        PyObject *value = PyDict_GetItemString(dict, field->name);
        if (value && value != Py_None)
            to_field(value, field, (char *)object + field->offset);
    }
    return PyErr_Occurred() ? -1 : 0;
}

PyObject *loom_python_masked(PyObject *words)
{
    static const struct loom_field texts = {.type = LOOM_FIELD_TEXTS};
    struct loom_list given = {0};
    struct loom_list masked = {0};
    to_list(words, &texts, &given);
    if (!PyErr_Occurred() && !loom_mask_command(&given, &masked))
        PyErr_NoMemory();
    PyObject *result = PyErr_Occurred() ? NULL : from_list(&texts, &masked);
    loom_strings_free(&given);
    loom_strings_free(&masked);
    return result;
}

void loom_python_raise(const struct loom_error *error)
{
    /* An import would load `profiler` too, and the program may have its own by that name. */
    PyObject *errors = PyDict_GetItemString(PyImport_GetModuleDict(), "profiler._base.errors");
    Py_XINCREF(errors);
    errors = errors ? errors : PyImport_ImportModule("profiler._base.errors");
    PyObject *exception = errors
                              ? PyObject_CallMethod(errors, "from_native", "iiN", (int)error->fault,
                                                    error->code, from_text(error->message))
                              : NULL;
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    Py_XDECREF(errors);
}
