#include "swig/groups.h"

#include "swig/convert.h"
#include "workload/analysis/marks/regions.h"

struct numbers {
    const uint64_t *at;
    size_t count;
};

struct groups {
    struct numbers members;
    const uint64_t *starts;
    size_t count;
};

static bool require(bool holds)
{
    if (!holds && !PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, "the groups do not fit the columns");
    return holds;
}

static bool borrow(PyObject *array, struct numbers *numbers)
{
    struct loom_bytes bytes = loom_python_borrow(array);
    *numbers = (struct numbers){(uint64_t *)bytes.data, bytes.size / sizeof(uint64_t)};
    return require(array && !PyErr_Occurred());
}

/* Checks that each place is in `members`, and that each member is below `rows`. */
static bool borrow_groups(PyObject *members, PyObject *starts, size_t rows, struct groups *groups)
{
    struct numbers places;
    if (!borrow(members, &groups->members) || !borrow(starts, &places))
        return false;
    groups->starts = places.at;
    groups->count = places.count - 1;
    bool fits = places.count && !places.at[0] && places.at[groups->count] == groups->members.count;
    for (size_t i = 0; fits && i < groups->count; i++)
        fits = places.at[i] <= places.at[i + 1];
    for (size_t i = 0; fits && i < groups->members.count; i++)
        fits = groups->members.at[i] < rows;
    return require(fits);
}

/* The number that `seen` has for the row's key. A new key gets `next`, and so does a failure. */
static uint64_t number_of(PyObject *seen, PyObject *keys, uint64_t row, uint64_t next)
{
    PyObject *key = PySequence_GetItem(keys, (Py_ssize_t)row);
    PyObject *unused = key ? PyLong_FromUnsignedLongLong(next) : NULL;
    PyObject *found = unused ? PyDict_SetDefault(seen, key, unused) : NULL;
    uint64_t number = found ? PyLong_AsUnsignedLongLong(found) : next;
    Py_XDECREF(unused);
    Py_XDECREF(key);
    return number;
}

/* Gives each member the number of its new group, and returns how many of those there are. */
static size_t renumber(const struct groups *groups, PyObject *keys, uint64_t *numbers)
{
    size_t count = 0;
    PyObject *seen = PyDict_New();
    for (size_t group = 0; seen && group < groups->count; group++) {
        size_t start = groups->starts[group];
        size_t end = groups->starts[group + 1];
        for (size_t i = start; i < end && !PyErr_Occurred(); i++) {
            bool is_alone = end - start == 1;
            numbers[i] = is_alone ? count : number_of(seen, keys, groups->members.at[i], count);
            if (numbers[i] == count)
                count++;
        }
        PyDict_Clear(seen);
    }
    Py_XDECREF(seen);
    return count;
}

/* A counting sort, which keeps the order within a group. `starts` is zeroed. */
static void sort(struct numbers members, const uint64_t *numbers, size_t count, uint64_t *sorted,
                 uint64_t *starts)
{
    for (size_t i = 0; i < members.count; i++)
        starts[numbers[i]]++;
    for (size_t group = 1; group <= count; group++)
        starts[group] += starts[group - 1];
    for (size_t i = members.count; i-- > 0;)
        sorted[--starts[numbers[i]]] = members.at[i];
}

PyObject *loom_groups_split(PyObject *members, PyObject *starts, PyObject *keys)
{
    struct groups groups;
    if (!borrow_groups(members, starts, SIZE_MAX, &groups))
        return NULL;
    size_t rows = groups.members.count;
    uint64_t *numbers = calloc(rows + 1, sizeof *numbers);
    if (!numbers)
        return PyErr_NoMemory();
    size_t count = renumber(&groups, keys, numbers);
    uint64_t *sorted;
    uint64_t *places;
    PyObject *new_members = PyErr_Occurred() ? NULL : loom_python_array('Q', rows, &sorted);
    PyObject *new_starts = new_members ? loom_python_array('Q', count + 1, &places) : NULL;
    if (new_starts)
        sort(groups.members, numbers, count, sorted, places);
    free(numbers);
    return Py_BuildValue("NN", new_members, new_starts);
}

PyObject *loom_groups_sum(PyObject *members, PyObject *starts, PyObject *values)
{
    struct numbers column;
    struct groups groups;
    if (!borrow(values, &column) || !borrow_groups(members, starts, column.count, &groups))
        return NULL;
    uint64_t *sums;
    PyObject *result = loom_python_array('Q', groups.count, &sums);
    for (size_t group = 0; result && group < groups.count; group++)
        for (size_t i = groups.starts[group]; i < groups.starts[group + 1]; i++)
            sums[group] += column.at[groups.members.at[i]];
    return result;
}

static const uint64_t *column_of(PyObject *totals, const char *name, size_t rows)
{
    struct numbers column;
    bool fits = borrow(PyDict_GetItemString(totals, name), &column);
    return fits && require(column.count == rows) ? column.at : NULL;
}

PyObject *loom_groups_totals(PyObject *members, PyObject *starts, PyObject *totals, PyObject *times)
{
    struct numbers time_ns;
    struct groups groups;
    if (!borrow(times, &time_ns) || !borrow_groups(members, starts, time_ns.count, &groups))
        return NULL;
    const uint64_t *status = column_of(totals, "status", time_ns.count);
    const uint64_t *count = column_of(totals, "count", time_ns.count);
    const uint64_t *raw = column_of(totals, "raw", time_ns.count);
    const uint64_t *running_ns = column_of(totals, "running_ns", time_ns.count);
    const uint64_t *lost_ns = column_of(totals, "lost_ns", time_ns.count);
    if (!status || !count || !raw || !running_ns || !lost_ns)
        return NULL;
    struct loom_list sums = {calloc(groups.count + 1, sizeof(struct loom_total)), groups.count};
    if (!sums.items)
        return PyErr_NoMemory();
    for (size_t group = 0; group < groups.count; group++) {
        struct loom_total_sum sum = {0};
        for (size_t i = groups.starts[group]; i < groups.starts[group + 1]; i++) {
            uint64_t row = groups.members.at[i];
            struct loom_total part = {status[row], (int64_t)count[row], (int64_t)raw[row],
                                      running_ns[row], lost_ns[row]};
            loom_total_sum_add(&sum, &part, time_ns.at[row]);
        }
        *LOOM_AT(struct loom_total, sums, group) = loom_total_sum_result(&sum);
    }
    PyObject *result = loom_python_columns(&loom_total_schema, &sums);
    free(sums.items);
    return result;
}
