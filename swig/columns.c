#include "swig/columns.h"

#include "swig/convert.h"
#include "workload/analysis/stream/saving.h"

static int move(struct loom_bytes *cells, PyObject *array)
{
    if (!array)
        return -1;
    if (!cells->size)
        return 0;
    PyObject *view =
        PyMemoryView_FromMemory((char *)cells->data, (Py_ssize_t)cells->size, PyBUF_READ);
    PyObject *result = view ? PyObject_CallMethod(array, "frombytes", "N", view) : NULL;
    if (!result)
        return -1;
    Py_DECREF(result);
    cells->size = 0;
    return 0;
}

size_t loom_columns_width(struct loom_timeline *timeline)
{
    return loom_timeline_table(timeline)->tracks.count;
}

PyObject *loom_columns_take(struct loom_timeline *timeline, PyObject *times, PyObject *counts,
                            PyObject *raw, PyObject *coverage)
{
    struct loom_table *table = loom_timeline_table(timeline);
    struct loom_cells *cells;
    for (Py_ssize_t i = 0; (cells = loom_table_cells(table, (size_t)i)); i++)
        if (move(&cells->counts, PyList_GetItem(counts, i)) < 0 ||
            move(&cells->raw, PyList_GetItem(raw, i)) < 0 ||
            move(&cells->coverage, PyList_GetItem(coverage, i)) < 0)
            return NULL;
    return move(&table->times, times) < 0 ? NULL : Py_NewRef(Py_None);
}

struct span {
    Py_ssize_t start;
    Py_ssize_t step;
};

static PyObject *new_row(PyObject *row_type, PyObject *blanks, double time)
{
    if (row_type == Py_None)
        return PyList_GetSlice(blanks, 0, PY_SSIZE_T_MAX);
    PyObject *row = PyObject_CallOneArg(row_type, blanks);
    PyObject *seconds = row ? PyFloat_FromDouble(time) : NULL;
    if (!seconds || PyObject_SetAttrString(row, "time", seconds) < 0)
        Py_CLEAR(row);
    Py_XDECREF(seconds);
    return row;
}

/* Returns rows that hold None in every column. */
static PyObject *new_rows(const Py_buffer *times, struct span span, Py_ssize_t count,
                          Py_ssize_t width, PyObject *row_type)
{
    PyObject *blanks = PyList_New(width);
    for (Py_ssize_t i = 0; blanks && i < width; i++)
        PyList_SET_ITEM(blanks, i, Py_NewRef(Py_None));
    PyObject *rows = blanks ? PyList_New(count) : NULL;
    for (Py_ssize_t i = 0; rows && i < count; i++) {
        PyObject *row =
            new_row(row_type, blanks, ((double *)times->buf)[span.start + i * span.step]);
        if (row)
            PyList_SET_ITEM(rows, i, row);
        else
            Py_CLEAR(rows);
    }
    Py_XDECREF(blanks);
    return rows;
}

static int fill_column(PyObject *rows, Py_ssize_t column, struct span span, PyObject *array,
                       PyObject *scale_object)
{
    Py_buffer view;
    double scale = scale_object ? PyFloat_AsDouble(scale_object) : 0;
    if (PyErr_Occurred() || PyObject_GetBuffer(array, &view, PyBUF_SIMPLE) < 0)
        return -1;
    const int64_t *counts = view.buf;
    Py_ssize_t length = view.len / (Py_ssize_t)sizeof *counts;
    int status = 0;
    for (Py_ssize_t i = 0; status == 0 && i < PyList_GET_SIZE(rows); i++) {
        Py_ssize_t index = span.start + i * span.step;
        if (index >= length || counts[index] == LOOM_MISSING)
            continue;
        PyObject *value = scale != 0 ? PyFloat_FromDouble((double)counts[index] * scale)
                                     : PyLong_FromLongLong(counts[index]);
        status = value ? PyList_SetItem(PyList_GET_ITEM(rows, i), column, value) : -1;
    }
    PyBuffer_Release(&view);
    return status;
}

PyObject *loom_columns_rows(PyObject *times, PyObject *counts, PyObject *scales, PyObject *range,
                            PyObject *row_type)
{
    struct span span;
    Py_ssize_t stop;
    Py_buffer view;
    Py_ssize_t width = PyList_Size(counts);
    if (width < 0 || PySlice_Unpack(range, &span.start, &stop, &span.step) < 0 ||
        PyObject_GetBuffer(times, &view, PyBUF_SIMPLE) < 0)
        return NULL;
    Py_ssize_t length = view.len / (Py_ssize_t)sizeof(double);
    Py_ssize_t count = PySlice_AdjustIndices(length, &span.start, &stop, span.step);
    PyObject *rows = new_rows(&view, span, count, width, row_type);
    PyBuffer_Release(&view);
    for (Py_ssize_t i = 0; rows && i < width; i++)
        if (fill_column(rows, i, span, PyList_GET_ITEM(counts, i), PyList_GetItem(scales, i)) < 0)
            Py_CLEAR(rows);
    return rows;
}

PyObject *loom_columns_save(struct loom_destination *destination, struct loom_facts *facts,
                            const struct loom_profile *profile, bool differences, PyObject *times,
                            PyObject *counts, PyObject *raw, PyObject *coverage)
{
    struct loom_cells *cells = calloc(facts->run.columns.count + 1, sizeof *cells);
    if (!cells)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < (Py_ssize_t)facts->run.columns.count; i++)
        cells[i] = (struct loom_cells){loom_python_borrow(PyList_GetItem(counts, i)),
                                       loom_python_borrow(PyList_GetItem(raw, i)),
                                       loom_python_borrow(PyList_GetItem(coverage, i))};
    struct loom_bytes seconds = loom_python_borrow(times);
    struct loom_error error;
    if (!PyErr_Occurred() &&
        loom_save(destination, facts, &seconds, cells, differences, profile, &error) < 0)
        loom_python_raise(&error);
    free(cells);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}
