#define PY_SSIZE_T_CLEAN
#include "swig/trees.h"

#include "workload/export/escape.h"
#include "workload/export/mpi_roles.h"

PyObject *loom_trees_escape(const char *text)
{
    struct loom_bytes out = {0};
    loom_escape(&out, text, text ? strlen(text) : 0);
    PyObject *result = out.failed ? PyErr_NoMemory()
                                  : PyUnicode_FromStringAndSize(out.size ? (char *)out.data : "",
                                                                (Py_ssize_t)out.size);
    loom_bytes_free(&out);
    return result;
}

PyObject *loom_trees_mpi_role(const char *name)
{
    static const char *const words[] = {
        [LOOM_WORK_OTHER] = "function",
        [LOOM_WORK_POINT_TO_POINT] = "point2point",
        [LOOM_WORK_BARRIER] = "barrier",
        [LOOM_WORK_ONE_TO_ALL] = "one2all",
        [LOOM_WORK_ALL_TO_ONE] = "all2one",
        [LOOM_WORK_ALL_TO_ALL] = "all2all",
        [LOOM_WORK_OTHER_COLLECTIVE] = "other collective",
        [LOOM_WORK_ONE_SIDED] = "rma",
        [LOOM_WORK_FILE] = "file_io",
    };
    return PyUnicode_FromString(words[loom_mpi_role_of(name)]);
}

/* Takes over `item`. After a failure, `*list` is NULL. */
static void append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *from_labels(const struct loom_list *labels, size_t first)
{
    PyObject *list = PyList_New(0);
    for (size_t i = first; list && i < labels->count; i++) {
        const struct loom_label *label = LOOM_AT(struct loom_label, *labels, i);
        append(&list,
               Py_BuildValue("NNKK", loom_trees_escape(label->text), loom_trees_escape(label->file),
                             (unsigned long long)label->line, (unsigned long long)label->kind));
    }
    return list;
}

static PyObject *from_bytes(const struct loom_bytes *bytes)
{
    return PyBytes_FromStringAndSize((const char *)bytes->data, (Py_ssize_t)bytes->size);
}

static PyObject *from_threads(const struct loom_list *threads)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < threads->count; i++) {
        const struct loom_thread_tree *tree = LOOM_AT(struct loom_thread_tree, *threads, i);
        append(&list, Py_BuildValue("KNN", (unsigned long long)tree->tid, from_bytes(&tree->nodes),
                                    from_bytes(&tree->counts)));
    }
    return list;
}

PyObject *loom_trees_take(struct loom_exporter *exporter, size_t first_label)
{
    const struct loom_process_trees *process = loom_call_trees_of(exporter);
    if (!process)
        return PyErr_Format(PyExc_TypeError, "an exporter of call trees is required");
    PyObject *result =
        Py_BuildValue("NNN", loom_trees_escape(process->host),
                      from_labels(process->labels, first_label), from_threads(&process->threads));
    loom_call_trees_clear(exporter);
    return result;
}
