#include "swig/arrays.h"

#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define STRETCH ((size_t)256 << 10)

/* glibc maps a block of this size by itself, and from then on grows it without a copy. */
#define ALWAYS_MAPPED ((size_t)32 << 20)

/* How an array.array begins. CPython has no function that reserves room in one. */
struct array {
    PyVarObject head;
    char *items;
    Py_ssize_t allocated;
};

/* An array grows by a sixteenth at a time. Where several take turns at that in the heap, as after
 * any use of NumPy, the copying doubles the time of reading a long recording. Returns the room. */
static size_t reserve(struct array *array, size_t item_size, size_t needed)
{
    size_t room = (size_t)array->allocated * item_size;
    if (room >= needed || needed > ALWAYS_MAPPED)
        return room;
    size_t wanted = ALWAYS_MAPPED;
    while (wanted / 4 >= needed)
        wanted /= 4;
    char *items = PyMem_Realloc(array->items, wanted);
    if (!items)
        return room;
    array->items = items;
    array->allocated = (Py_ssize_t)(wanted / item_size);
    return wanted;
}

/* The kernel provides many pages at once for less than their faults cost. Before Linux 5.14 this
 * fails, with no harm. */
static void populate(char *start, size_t size)
{
    size_t begun = (uintptr_t)start % (size_t)getpagesize();
    madvise(start - begun, begun + size, MADV_POPULATE_WRITE);
}

/* The array has just grown, so nobody holds its buffer. One with another layout is left alone. */
static int prepare_stretch(PyObject *object, size_t added)
{
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) < 0)
        return -1;
    struct array *array = (void *)object;
    size_t size = (size_t)view.len;
    size_t item_size = (size_t)view.itemsize;
    bool is_known = array->items == view.buf && (size_t)array->allocated >= size / item_size;
    PyBuffer_Release(&view);
    if (is_known && size / STRETCH > (size - added) / STRETCH) {
        size_t ahead = STRETCH + added;
        size_t spare = reserve(array, item_size, size + ahead) - size;
        populate(array->items + size, spare < ahead ? spare : ahead);
    }
    return 0;
}

int loom_array_append(PyObject *array, const void *data, size_t size)
{
    if (!size)
        return 0;
    PyObject *view = PyMemoryView_FromMemory((char *)data, (Py_ssize_t)size, PyBUF_READ);
    PyObject *result = view ? PyObject_CallMethod(array, "frombytes", "N", view) : NULL;
    if (!result)
        return -1;
    Py_DECREF(result);
    return prepare_stretch(array, size);
}
