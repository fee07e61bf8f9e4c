/* Groups the rows of columns, and adds up each group.
 *
 * Two arrays of type Q describe the groups. `members` has the numbers of the rows, group after
 * group. `starts` has each group's first place in that, and then its length. */
#ifndef LOOM_SWIG_GROUPS_H
#define LOOM_SWIG_GROUPS_H

#include <Python.h>

/* Divides each group into those whose rows have equal `keys`, in the order in which these first
 * come. Returns the new members and starts. */
PyObject *loom_groups_split(PyObject *members, PyObject *starts, PyObject *keys);

/* Returns an array with each group's sum of the array `values`. */
PyObject *loom_groups_sum(PyObject *members, PyObject *starts, PyObject *values);

/* Returns each group's total of one event. `totals` and the result are struct loom_total as
 * columns, and `times` has the nanoseconds that each row covers. */
PyObject *loom_groups_totals(PyObject *members, PyObject *starts, PyObject *totals,
                             PyObject *times);

#endif
