#include "swig/cpython/mpiprof/profile.h"

#include <marshal.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "workload/base/clock.h"
#include "workload/base/containers.h"
#include "workload/base/files.h"
#include "workload/base/map.h"

/* For about a million functions. Only the pages that are used take memory. */
#define MOST_ROOM ((size_t)512 << 20)
#define LEAST_ROOM ((size_t)1 << 20)
/* It has no references to earlier objects, so labels can be put together in any order. */
#define MARSHAL_VERSION 2

enum { OF_FUNCTION, OF_CALLER };

struct call {
    struct loom_profiled *function;
    struct loom_call_sums *sums[2]; /* a thread's outermost call has no caller */
    bool is_primitive[2];
};

static struct loom_call_profile *profile;
static size_t room;
static size_t used;
static bool is_fork;

static PyObject *function_of_label;
static struct loom_map function_of_key;
static struct loom_map caller_of_pair;

static _Thread_local struct loom_list stack;
static size_t stack_count;

static void *allocate(size_t size)
{
    size_t start = (used + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
    if (size > room - start)
        return NULL;
    used = start + size;
    return (char *)profile + start;
}

static void after_fork(void)
{
    is_fork = true;
}

/* Where the kernel does not overcommit, it counts all of an anonymous mapping against the memory
 * of the machine, but of a file only the pages in use. */
static void *map_shared(size_t size)
{
    int file = memfd_create("mpiprof", MFD_CLOEXEC);
    if (file >= 0 && ftruncate(file, (off_t)size) < 0) /* as under `ulimit -f` */
        loom_close(&file);
    int flags = file < 0 ? MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0);
    loom_close(&file);
    return memory;
}

struct loom_call_profile *loom_call_profile_open(void)
{
    /* Under `ulimit -v`, the room is for the script. */
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    room = MOST_ROOM;
    while (room > LEAST_ROOM && room > limit.rlim_cur / 64)
        room /= 2;
    void *memory = map_shared(room);
    if (memory == MAP_FAILED)
        return (void *)PyErr_NoMemory();
    madvise(memory, room, MADV_DONTDUMP);
    pthread_atfork(NULL, NULL, after_fork);
    profile = memory;
    used = sizeof *profile;
    function_of_label = PyDict_New();
    return function_of_label ? profile : NULL;
}

void loom_call_profile_end(void)
{
    if (!profile->end)
        profile->end = loom_now();
}

/* As cProfile has it. */
static PyObject *name_of_builtin(PyObject *callable)
{
    if (!PyCFunction_Check(callable))
        return PyObject_Repr(callable);
    const PyCFunctionObject *builtin = (PyCFunctionObject *)callable;
    const char *name = builtin->m_ml->ml_name;
    PyObject *module = builtin->m_module;
    bool has_module = module && PyUnicode_Check(module);
    if (!builtin->m_self) {
        if (has_module && PyUnicode_CompareWithASCIIString(module, "builtins") != 0)
            return PyUnicode_FromFormat("<%U.%s>", module, name);
        return PyUnicode_FromFormat("<%s>", name);
    }
    PyObject *key = PyUnicode_FromString(name);
    PyObject *method = key ? Py_XNewRef(_PyType_Lookup(Py_TYPE(builtin->m_self), key)) : NULL;
    PyObject *text = method ? PyObject_Repr(method) : NULL;
    Py_XDECREF(method);
    Py_XDECREF(key);
    if (text)
        return text;
    PyErr_Clear();
    if (has_module)
        return PyUnicode_FromFormat("<built-in method %U.%s>", module, name);
    return PyUnicode_FromFormat("<built-in method %s>", name);
}

static PyObject *label_of(PyObject *callable)
{
    const PyCodeObject *code = (PyCodeObject *)callable;
    /* marshal takes no subclass of str. */
    PyObject *fields =
        PyCode_Check(callable)
            ? Py_BuildValue("NiN", PyUnicode_FromObject(code->co_filename), code->co_firstlineno,
                            PyUnicode_FromObject(code->co_name))
            : Py_BuildValue("siN", "~", 0, name_of_builtin(callable));
    PyObject *label = fields ? PyMarshal_WriteObjectToString(fields, MARSHAL_VERSION) : NULL;
    Py_XDECREF(fields);
    return label;
}

/* Functions can share a label, as two lambdas on one line do. */
static struct loom_profiled *function_with(PyObject *label)
{
    PyObject *known = PyDict_GetItem(function_of_label, label);
    if (known)
        return PyLong_AsVoidPtr(known);
    size_t size = (size_t)PyBytes_GET_SIZE(label);
    struct loom_profiled *function = allocate(sizeof *function + size);
    PyObject *address = function ? PyLong_FromVoidPtr(function) : NULL;
    bool is_stored = address && PyDict_SetItem(function_of_label, label, address) == 0;
    Py_XDECREF(address);
    if (!is_stored)
        return NULL;
    memcpy(function->label, PyBytes_AS_STRING(label), size);
    function->label_size = size;
    function->next = profile->functions;
    profile->functions = function;
    return function;
}

static uintptr_t key_of(PyObject *callable)
{
    if (PyCode_Check(callable))
        return (uintptr_t)callable;
    if (Py_IS_TYPE(callable, &PyMethodDescr_Type))
        return (uintptr_t)((PyMethodDescrObject *)callable)->d_method;
    return (uintptr_t)((PyCFunctionObject *)callable)->m_ml;
}

static struct loom_profiled *function_of(PyObject *callable)
{
    uintptr_t key = key_of(callable);
    struct loom_profiled *function = loom_map_get_pointer(&function_of_key, key);
    if (function)
        return function;
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *label = label_of(callable);
    function = label ? function_with(label) : NULL;
    Py_XDECREF(label);
    PyErr_Restore(type, value, traceback);
    if (function && loom_map_set_pointer(&function_of_key, key, function) && PyCode_Check(callable))
        Py_INCREF(callable); /* so that no other code gets its address */
    return function;
}

static struct loom_call_sums *sums_between(struct loom_profiled *from, struct loom_profiled *to)
{
    uint64_t pair = (uint64_t)((char *)from - (char *)profile) * room +
                    (uint64_t)((char *)to - (char *)profile);
    struct loom_caller *caller = loom_map_get_pointer(&caller_of_pair, pair);
    if (caller)
        return &caller->sums;
    caller = allocate(sizeof *caller);
    if (!caller || !loom_map_set_pointer(&caller_of_pair, pair, caller))
        return NULL;
    caller->function = from;
    caller->next = to->callers;
    to->callers = caller;
    return &caller->sums;
}

static void change(struct loom_stopwatch *watch, int64_t started, uint64_t now)
{
    *watch =
        (struct loom_stopwatch){loom_stopwatch_read(watch, now), now, watch->running + started};
}

static struct call *innermost(void)
{
    return stack.count ? LOOM_AT(struct call, stack, stack.count - 1) : NULL;
}

/* The call has become the innermost, for 1, or has ceased to be, for -1. */
static void change_own(const struct call *call, int64_t started, uint64_t now)
{
    for (int i = OF_FUNCTION; call && i <= OF_CALLER && call->sums[i]; i++)
        change(&call->sums[i]->own, started, now);
}

static bool is_recursion(const struct loom_call_sums *sums, int which)
{
    if (!sums->total.running || stack_count == 1)
        return sums->total.running;
    /* The call that runs may be another thread's. */
    for (size_t depth = stack.count; depth--;)
        if (LOOM_AT(struct call, stack, depth)->sums[which] == sums)
            return true;
    return false;
}

static bool push(struct loom_profiled *function)
{
    const struct call *outer = innermost();
    struct call call = {function, {&function->sums}};
    if (outer && !(call.sums[OF_CALLER] = sums_between(outer->function, function)))
        return false;
    if (!outer)
        stack_count++;
    uint64_t now = loom_now();
    change_own(outer, -1, now);
    for (int i = OF_FUNCTION; i <= OF_CALLER && call.sums[i]; i++) {
        call.is_primitive[i] = !is_recursion(call.sums[i], i);
        call.sums[i]->calls++;
        if (call.is_primitive[i]) {
            call.sums[i]->primitive++;
            change(&call.sums[i]->total, 1, now);
        }
    }
    change_own(&call, 1, now);
    struct call *added = loom_list_add(&stack, sizeof call);
    if (added)
        *added = call;
    return added;
}

void loom_call_profile_enter(PyObject *callable)
{
    if (is_fork || profile->end)
        return;
    struct loom_profiled *function = function_of(callable);
    if (!function || !push(function)) {
        profile->is_cut = true;
        loom_call_profile_end();
    }
}

void loom_call_profile_leave(void)
{
    const struct call *call = innermost();
    if (is_fork || profile->end || !call)
        return;
    uint64_t now = loom_now();
    change_own(call, -1, now);
    for (int i = OF_FUNCTION; i <= OF_CALLER; i++)
        if (call->is_primitive[i])
            change(&call->sums[i]->total, -1, now);
    if (--stack.count == 0) { /* the thread may be about to end */
        loom_list_free(&stack);
        stack_count--;
    }
    change_own(innermost(), 1, now);
}
