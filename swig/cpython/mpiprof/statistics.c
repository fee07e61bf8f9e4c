#include "swig/cpython/mpiprof/statistics.h"

#include <frameobject.h>

#include "workload/base/clock.h"
#include "workload/base/containers.h"
#include "workload/base/map.h"

/* The cache keeps code alive, and a program may compile new code without end. */
#define MOST_CACHED 4096

struct site {
    uint64_t count;
    uint64_t total;
    uint64_t longest;
    uint64_t before;
};

/* From an instruction to its site, which spares the search for its line. */
struct cached_site {
    PyObject *operation;
    PyCodeObject *code;
    int offset;
    size_t site;
};

struct loom_statistics {
    PyObject ob_base;
    PyObject *places; /* from (operation, file, line, function) to an index of `sites` */
    struct loom_list sites;
    struct loom_list cache;
    struct loom_map cached_of_hash;
    size_t open_calls;
    uint64_t changed; /* when the last open call ended, or the first began */
    uint64_t inside;
    uint64_t outside;
};

static void clear_cache(struct loom_statistics *statistics)
{
    /* Freeing code can run callbacks, and with them other threads. */
    struct loom_list old = statistics->cache;
    statistics->cache = (struct loom_list){0};
    loom_map_free(&statistics->cached_of_hash);
    LOOM_EACH(struct cached_site, cached, old) {
        Py_DECREF(cached->operation);
        Py_DECREF(cached->code);
    }
    loom_list_free(&old);
}

/* Takes over `place`, which may be NULL after a failure. Returns LOOM_ABSENT if it raises. */
static size_t site_of_place(struct loom_statistics *statistics, PyObject *place)
{
    if (!place)
        return LOOM_ABSENT;
    size_t site = LOOM_ABSENT;
    PyObject *index = Py_XNewRef(PyDict_GetItem(statistics->places, place));
    if (index) {
        site = PyLong_AsSize_t(index);
    } else if (!loom_list_add(&statistics->sites, sizeof(struct site))) {
        PyErr_NoMemory();
    } else {
        size_t added = statistics->sites.count - 1;
        index = PyLong_FromSize_t(added);
        if (index && PyDict_SetItem(statistics->places, place, index) == 0)
            site = added;
    }
    Py_XDECREF(index);
    Py_DECREF(place);
    return site;
}

static size_t find_and_cache(struct loom_statistics *statistics, struct cached_site wanted,
                             uint64_t hash)
{
    int line = PyCode_Addr2Line(wanted.code, wanted.offset);
    wanted.site =
        site_of_place(statistics, Py_BuildValue("OOiO", wanted.operation, wanted.code->co_filename,
                                                line < 0 ? 0 : line, wanted.code->co_name));
    if (wanted.site == LOOM_ABSENT)
        return LOOM_ABSENT;
    if (statistics->cache.count >= MOST_CACHED)
        clear_cache(statistics);
    struct cached_site *added = loom_list_add(&statistics->cache, sizeof *added);
    if (added) {
        *added = wanted;
        Py_INCREF(added->operation);
        Py_INCREF(added->code);
        loom_map_set(&statistics->cached_of_hash, hash, statistics->cache.count - 1);
    }
    return wanted.site;
}

static size_t find_site(struct loom_statistics *statistics, PyObject *operation)
{
    PyFrameObject *frame = PyEval_GetFrame();
    if (!frame) /* as when the method is itself an exit handler */
        return site_of_place(statistics, Py_BuildValue("Osis", operation, "<no caller>", 0, ""));
    struct cached_site wanted = {.operation = operation, .code = PyFrame_GetCode(frame)};
#if PY_VERSION_HEX >= 0x030b0000
    wanted.offset = PyFrame_GetLasti(frame);
#else
    wanted.offset = frame->f_lasti * (int)sizeof(_Py_CODEUNIT);
#endif
    Py_DECREF(wanted.code); /* the frame keeps it */

    uint64_t hash = (uintptr_t)wanted.code ^ (uint64_t)(uintptr_t)operation << 17 ^
                    (uint64_t)wanted.offset << 44;
    size_t at = loom_map_get(&statistics->cached_of_hash, hash);
    if (at != LOOM_ABSENT) {
        const struct cached_site *known = LOOM_AT(struct cached_site, statistics->cache, at);
        if (known->code == wanted.code && known->offset == wanted.offset &&
            known->operation == operation)
            return known->site;
    }
    return find_and_cache(statistics, wanted, hash);
}

int loom_statistics_enter(struct loom_statistics *statistics, PyObject *operation,
                          struct loom_open_call *call)
{
    call->site = find_site(statistics, operation);
    if (call->site == LOOM_ABSENT)
        return -1;
    call->start = loom_now();
    if (statistics->open_calls++ == 0) {
        LOOM_AT(struct site, statistics->sites, call->site)->before +=
            call->start - statistics->changed;
        statistics->outside += call->start - statistics->changed;
        statistics->changed = call->start;
    }
    return 0;
}

void loom_statistics_leave(struct loom_statistics *statistics, const struct loom_open_call *call)
{
    uint64_t now = loom_now();
    struct site *site = LOOM_AT(struct site, statistics->sites, call->site);
    site->count++;
    site->total += now - call->start;
    if (now - call->start > site->longest)
        site->longest = now - call->start;
    if (--statistics->open_calls == 0) {
        statistics->inside += now - statistics->changed;
        statistics->changed = now;
    }
}

static PyObject *statistics_read(struct loom_statistics *statistics, PyObject *unused)
{
    (void)unused;
    /* A copy, as a garbage collection can let other threads add places. */
    PyObject *sites = PyDict_Items(statistics->places);
    for (Py_ssize_t i = 0; sites && i < PyList_GET_SIZE(sites); i++) {
        PyObject *pair = PyList_GET_ITEM(sites, i);
        size_t at = PyLong_AsSize_t(PyTuple_GET_ITEM(pair, 1));
        struct site site = *LOOM_AT(struct site, statistics->sites, at);
        PyObject *row = Py_BuildValue("OKKKK", PyTuple_GET_ITEM(pair, 0), site.count, site.total,
                                      site.longest, site.before);
        if (!row || PyList_SetItem(sites, i, row) < 0)
            Py_CLEAR(sites);
    }
    uint64_t open = loom_now() - statistics->changed;
    uint64_t idle = statistics->open_calls ? 0 : open;
    return Py_BuildValue("KKKN", statistics->inside + open - idle, statistics->outside + idle, idle,
                         sites);
}

static PyObject *statistics_skip(struct loom_statistics *statistics, PyObject *argument)
{
    uint64_t start = PyLong_AsUnsignedLongLong(argument);
    if (PyErr_Occurred())
        return NULL;
    uint64_t now = loom_now();
    if (!statistics->open_calls && start <= now)
        statistics->changed =
            start < statistics->changed ? now : statistics->changed + (now - start);
    Py_RETURN_NONE;
}

static void statistics_free(struct loom_statistics *self)
{
    clear_cache(self);
    loom_list_free(&self->sites);
    Py_XDECREF(self->places);
    PyObject_Free(self);
}

static PyObject *statistics_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    struct loom_statistics *self =
        (struct loom_statistics *)PyType_GenericNew(type, arguments, keywords);
    if (!self)
        return NULL;
    self->changed = loom_now();
    self->places = PyDict_New();
    if (!self->places)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyMethodDef statistics_methods[] = {
    {"read", (PyCFunction)statistics_read, METH_NOARGS, NULL},
    {"skip", (PyCFunction)statistics_skip, METH_O, NULL},
    {0},
};

PyTypeObject loom_statistics_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "profiler._mpiprof.Statistics",
    .tp_basicsize = sizeof(struct loom_statistics),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = statistics_new,
    .tp_dealloc = (destructor)statistics_free,
    .tp_methods = statistics_methods,
};
