/* The work per value: moving columns into Python's arrays, and making rows of them. */
#ifndef LOOM_SWIG_COLUMNS_H
#define LOOM_SWIG_COLUMNS_H

#include <Python.h>

#include "workload/analysis/stream/timeline.h"

size_t loom_columns_width(struct loom_timeline *timeline);

/* Moves the rows that wait in `timeline` to the end of `times` and of the arrays in the three
 * lists, which have one for each column. No Python code runs meanwhile, so Ctrl-C can't tear a row.
 */
PyObject *loom_columns_take(struct loom_timeline *timeline, PyObject *times, PyObject *counts,
                            PyObject *raw, PyObject *coverage);

/* Returns the rows in `range` (a slice) as lists. A column with a scale other than 0 gives floats.
 * Unless `row_type` is None, each row is of that subclass of list, with a `time` attribute. */
PyObject *loom_columns_rows(PyObject *times, PyObject *counts, PyObject *scales, PyObject *range,
                            PyObject *row_type);

/* Writes the arrays that loom_columns_take() filled as a recording. */
PyObject *loom_columns_save(struct loom_destination *destination, struct loom_facts *facts,
                            const struct loom_profile *profile, bool differences, PyObject *times,
                            PyObject *counts, PyObject *raw, PyObject *coverage);

#endif
