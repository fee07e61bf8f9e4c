#define PY_SSIZE_T_CLEAN
#include "swig/convert.h"

#include "workload/base/map.h"
#include "workload/base/masking.h"

static PyObject *from_text(const char *text)
{
    return text ? PyUnicode_DecodeFSDefault(text) : Py_NewRef(Py_None);
}

static PyObject *from_list(const struct loom_field *field, const struct loom_list *list)
{
    if (field->is_table)
        return list->count ? loom_python_columns(field->items, list) : Py_NewRef(Py_None);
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

/* Takes over `value`, which may be NULL after a failure. Making a key anew would cost more than
 * most values do, so each field's is kept. */
static bool set_field(PyObject *dict, const struct loom_field *field, PyObject *value)
{
    static struct loom_map key_of_name;
    PyObject *key = loom_map_get_pointer(&key_of_name, (uintptr_t)field->name);
    if (value && !key) {
        key = PyUnicode_InternFromString(field->name);
        if (key)
            loom_map_set_pointer(&key_of_name, (uintptr_t)field->name, key);
    }
    bool is_set = value && key && PyDict_SetItem(dict, key, value) == 0;
    Py_XDECREF(value);
    return is_set;
}

PyObject *loom_python_from_struct(const struct loom_schema *schema, const void *object)
{
    PyObject *dict = PyDict_New();
    for (const struct loom_field *field = schema->fields; dict && field->tag; field++)
        if (!set_field(dict, field, from_field(field, (const char *)object + field->offset)))
            Py_CLEAR(dict);
    return dict;
}

struct loom_bytes loom_python_borrow(PyObject *array)
{
    Py_buffer view;
    if (!array || PyErr_Occurred() || PyObject_GetBuffer(array, &view, PyBUF_SIMPLE) < 0)
        return (struct loom_bytes){0};
    struct loom_bytes bytes = {view.buf, (size_t)view.len};
    PyBuffer_Release(&view);
    return bytes;
}

PyObject *loom_python_array(char type_code, size_t count, uint64_t **numbers)
{
    /* Repeating an array is several times faster than calling its type. */
    static PyObject *one_zero[UCHAR_MAX + 1];
    PyObject **zero = &one_zero[(unsigned char)type_code];
    if (!*zero) {
        PyObject *module = PyImport_ImportModule("array");
        *zero = module ? PyObject_CallMethod(module, "array", "C[i]", type_code, 0) : NULL;
        Py_XDECREF(module);
    }
    PyObject *array = *zero ? PySequence_Repeat(*zero, (Py_ssize_t)count) : NULL;
    *numbers = (uint64_t *)loom_python_borrow(array).data;
    if (!*numbers)
        Py_CLEAR(array);
    return array;
}

/* The same member of each item of a list. */
struct members {
    const struct loom_list *items;
    size_t item_size;
    size_t offset;
    bool is_inner; /* what lies at `offset` is a list, and the member is in its items */
    size_t inner_offset;
};

static const void *member_at(const struct members *members, size_t row)
{
    const void *member = (char *)members->items->items + row * members->item_size + members->offset;
    return members->is_inner
               ? (char *)((const struct loom_list *)member)->items + members->inner_offset
               : member;
}

static PyObject *number_column(const struct members *members, char type_code)
{
    uint64_t *numbers;
    PyObject *column = loom_python_array(type_code, members->items->count, &numbers);
    for (size_t row = 0; column && row < members->items->count; row++)
        memcpy(&numbers[row], member_at(members, row), sizeof *numbers);
    return column;
}

/* Neighbours that are equal, as the files of functions often are, share one object. */
static PyObject *text_column(const struct members *members)
{
    PyObject *column = PyList_New((Py_ssize_t)members->items->count);
    const char *previous = NULL;
    PyObject *item = NULL;
    for (size_t row = 0; column && row < members->items->count; row++) {
        const char *text = *(const char *const *)member_at(members, row);
        item = text && previous && strcmp(text, previous) == 0 ? Py_NewRef(item) : from_text(text);
        previous = text;
        if (item)
            PyList_SET_ITEM(column, (Py_ssize_t)row, item);
        else
            Py_CLEAR(column);
    }
    return column;
}

static PyObject *struct_columns(const struct loom_schema *schema, const struct members *structs);

static PyObject *list_columns(const struct loom_field *field, struct members lists)
{
    size_t places = ((const struct loom_list *)member_at(&lists, 0))->count;
    for (size_t row = 0; row < lists.items->count; row++)
        if (((const struct loom_list *)member_at(&lists, row))->count != places)
            return PyErr_Format(PyExc_ValueError, "the lists of %s differ in length", field->name);
    PyObject *result = PyList_New((Py_ssize_t)places);
    lists.is_inner = true;
    for (size_t place = 0; result && place < places; place++) {
        lists.inner_offset = place * field->items->size;
        PyObject *columns = struct_columns(field->items, &lists);
        if (columns)
            PyList_SET_ITEM(result, (Py_ssize_t)place, columns);
        else
            Py_CLEAR(result);
    }
    return result;
}

static PyObject *field_column(const struct loom_field *field, struct members members)
{
    if (members.is_inner)
        members.inner_offset += field->offset;
    else
        members.offset += field->offset;
    if (field->type == LOOM_FIELD_UNSIGNED || field->type == LOOM_FIELD_SIGNED)
        return number_column(&members, field->type == LOOM_FIELD_SIGNED ? 'q' : 'Q');
    if (field->type == LOOM_FIELD_REAL)
        return number_column(&members, 'd');
    if (field->type == LOOM_FIELD_TEXT)
        return text_column(&members);
    if (field->type == LOOM_FIELD_STRUCT)
        return struct_columns(field->items, &members);
    if (field->type == LOOM_FIELD_ITEMS && !members.is_inner && members.items->count)
        return list_columns(field, members);
    return PyErr_Format(PyExc_TypeError, "%s can't be a column", field->name);
}

static PyObject *struct_columns(const struct loom_schema *schema, const struct members *structs)
{
    PyObject *dict = PyDict_New();
    for (const struct loom_field *field = schema->fields; dict && field->tag; field++)
        if (!set_field(dict, field, field_column(field, *structs)))
            Py_CLEAR(dict);
    return dict;
}

PyObject *loom_python_columns(const struct loom_schema *schema, const struct loom_list *items)
{
    return struct_columns(schema, &(struct members){items, schema->size});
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
