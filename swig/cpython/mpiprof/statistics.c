#include "swig/cpython/mpiprof/statistics.h"

#include <frameobject.h>

#include "swig/cpython/mpiprof/mpiprof.h"
#include "workload/base/clock.h"
#include "workload/base/containers.h"
#include "workload/base/map.h"

/* Shortcuts keep their code alive, and a program may compile new code without end. */
#define MOST_SHORTCUTS 4096

struct site {
    uint64_t count;
    uint64_t total;
    uint64_t longest;
    uint64_t before;
};

/* From an instruction to its site, which spares the search for its line. */
struct shortcut {
    PyObject *operation;
    PyCodeObject *code;
    int offset;
    size_t site;
};

struct loom_ledger {
    PyObject ob_base;
    PyObject *places; /* from (operation, file, line, function) to an index of `sites` */
    struct loom_list sites;
    struct loom_list shortcuts;
    struct loom_map shortcut_of_hash;
    size_t open_calls;
    uint64_t changed; /* when the last open call ended, or the first began */
    uint64_t inside;
    uint64_t outside;
};

static PyTypeObject *ledger_type;

bool loom_ledger_check(PyObject *object)
{
    return Py_IS_TYPE(object, ledger_type);
}

static void forget_shortcuts(struct loom_ledger *ledger)
{
    /* Freeing code can run callbacks, and with them other threads. */
    struct loom_list old = ledger->shortcuts;
    ledger->shortcuts = (struct loom_list){0};
    loom_map_free(&ledger->shortcut_of_hash);
    LOOM_EACH(struct shortcut, shortcut, old) {
        Py_DECREF(shortcut->operation);
        Py_DECREF(shortcut->code);
    }
    loom_list_free(&old);
}

/* Takes over `place`, which may be NULL after a failure. Returns LOOM_ABSENT if it raises. */
static size_t site_of_place(struct loom_ledger *ledger, PyObject *place)
{
    if (!place)
        return LOOM_ABSENT;
    size_t site = LOOM_ABSENT;
    PyObject *index = Py_XNewRef(PyDict_GetItem(ledger->places, place));
    if (index) {
        site = PyLong_AsSize_t(index);
    } else if (!loom_list_add(&ledger->sites, sizeof(struct site))) {
        PyErr_NoMemory();
    } else {
        size_t added = ledger->sites.count - 1;
        index = PyLong_FromSize_t(added);
        if (index && PyDict_SetItem(ledger->places, place, index) == 0)
            site = added;
    }
    Py_XDECREF(index);
    Py_DECREF(place);
    return site;
}

static size_t add_shortcut(struct loom_ledger *ledger, struct shortcut wanted, uint64_t hash)
{
    int line = PyCode_Addr2Line(wanted.code, wanted.offset);
    wanted.site =
        site_of_place(ledger, Py_BuildValue("OOiO", wanted.operation, wanted.code->co_filename,
                                            line < 0 ? 0 : line, wanted.code->co_name));
    if (wanted.site == LOOM_ABSENT)
        return LOOM_ABSENT;
    if (ledger->shortcuts.count >= MOST_SHORTCUTS)
        forget_shortcuts(ledger);
    struct shortcut *added = loom_list_add(&ledger->shortcuts, sizeof *added);
    if (added) {
        *added = wanted;
        Py_INCREF(added->operation);
        Py_INCREF(added->code);
        loom_map_set(&ledger->shortcut_of_hash, hash, ledger->shortcuts.count - 1);
    }
    return wanted.site;
}

static size_t find_site(struct loom_ledger *ledger, PyObject *operation)
{
    PyFrameObject *frame = PyEval_GetFrame();
    if (!frame) /* as when the method is itself an exit handler */
        return site_of_place(ledger, Py_BuildValue("Osis", operation, "<no caller>", 0, ""));
    struct shortcut wanted = {.operation = operation, .code = PyFrame_GetCode(frame)};
#if PY_VERSION_HEX >= 0x030b0000
    wanted.offset = PyFrame_GetLasti(frame);
#else
    wanted.offset = frame->f_lasti * (int)sizeof(_Py_CODEUNIT);
#endif
    Py_DECREF(wanted.code); /* the frame keeps it */

    uint64_t hash = (uintptr_t)wanted.code ^ (uint64_t)(uintptr_t)operation << 17 ^
                    (uint64_t)wanted.offset << 44;
    size_t at = loom_map_get(&ledger->shortcut_of_hash, hash);
    if (at != LOOM_ABSENT) {
        const struct shortcut *known = LOOM_AT(struct shortcut, ledger->shortcuts, at);
        if (known->code == wanted.code && known->offset == wanted.offset &&
            known->operation == operation)
            return known->site;
    }
    return add_shortcut(ledger, wanted, hash);
}

int loom_ledger_enter(struct loom_ledger *ledger, PyObject *operation,
                      struct loom_ledger_entry *entry)
{
    entry->site = find_site(ledger, operation);
    if (entry->site == LOOM_ABSENT)
        return -1;
    entry->start = loom_now();
    if (ledger->open_calls++ == 0) {
        LOOM_AT(struct site, ledger->sites, entry->site)->before += entry->start - ledger->changed;
        ledger->outside += entry->start - ledger->changed;
        ledger->changed = entry->start;
    }
    return 0;
}

void loom_ledger_leave(struct loom_ledger *ledger, const struct loom_ledger_entry *entry)
{
    uint64_t now = loom_now();
    struct site *site = LOOM_AT(struct site, ledger->sites, entry->site);
    site->count++;
    site->total += now - entry->start;
    if (now - entry->start > site->longest)
        site->longest = now - entry->start;
    if (--ledger->open_calls == 0) {
        ledger->inside += now - ledger->changed;
        ledger->changed = now;
    }
}

PyObject *loom_mpiprof_read(PyObject *object)
{
    if (!loom_ledger_check(object))
        return PyErr_Format(PyExc_TypeError, "a ledger is required");
    const struct loom_ledger *ledger = (struct loom_ledger *)object;
    /* A copy, as a garbage collection can let other threads add places. */
    PyObject *sites = PyDict_Items(ledger->places);
    for (Py_ssize_t i = 0; sites && i < PyList_GET_SIZE(sites); i++) {
        PyObject *pair = PyList_GET_ITEM(sites, i);
        size_t at = PyLong_AsSize_t(PyTuple_GET_ITEM(pair, 1));
        struct site site = *LOOM_AT(struct site, ledger->sites, at);
        PyObject *row = Py_BuildValue("OKKKK", PyTuple_GET_ITEM(pair, 0), site.count, site.total,
                                      site.longest, site.before);
        if (!row || PyList_SetItem(sites, i, row) < 0)
            Py_CLEAR(sites);
    }
    uint64_t open = loom_now() - ledger->changed;
    uint64_t idle = ledger->open_calls ? 0 : open;
    return Py_BuildValue("KKKN", ledger->inside + open - idle, ledger->outside + idle, idle, sites);
}

PyObject *loom_mpiprof_skip(PyObject *object, unsigned long long start)
{
    if (!loom_ledger_check(object))
        return PyErr_Format(PyExc_TypeError, "a ledger is required");
    struct loom_ledger *ledger = (struct loom_ledger *)object;
    uint64_t now = loom_now();
    if (!ledger->open_calls && start <= now)
        ledger->changed = start < ledger->changed ? now : ledger->changed + (now - start);
    Py_RETURN_NONE;
}

static void ledger_free(struct loom_ledger *self)
{
    forget_shortcuts(self);
    loom_list_free(&self->sites);
    Py_XDECREF(self->places);
    PyObject_Free(self);
    Py_DECREF(ledger_type);
}

PyObject *loom_mpiprof_ledger(void)
{
    static PyType_Slot slots[] = {{Py_tp_dealloc, ledger_free}, {0}};
    static PyType_Spec spec = {
        "mpiprof.Ledger", sizeof(struct loom_ledger), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    if (!ledger_type)
        ledger_type = (PyTypeObject *)PyType_FromSpec(&spec);
    struct loom_ledger *self =
        ledger_type ? (struct loom_ledger *)PyType_GenericAlloc(ledger_type, 0) : NULL;
    if (!self)
        return NULL;
    self->changed = loom_now();
    self->places = PyDict_New();
    if (!self->places)
        Py_CLEAR(self);
    return (PyObject *)self;
}
