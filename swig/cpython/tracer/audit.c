#include "swig/cpython/tracer/audit.h"

#include "swig/cpython/tracer/hooks.h"
#include "workload/in_process/lookout.h"

static bool is_text(PyObject *object, const char *text)
{
    return PyUnicode_Check(object) && PyUnicode_CompareWithASCIIString(object, text) == 0;
}

static bool asks_for_version(PyObject *argv)
{
    if (!PyList_Check(argv) || PyList_GET_SIZE(argv) != 2)
        return false;
    static const char *const options[] = {"-V", "-VV", "--version", "-h", "--help"};
    for (size_t i = 0; i < LOOM_COUNT(options); i++)
        if (is_text(PyList_GET_ITEM(argv, 1), options[i]))
            return true;
    return false;
}

static long number_at(PyObject *arguments, Py_ssize_t index)
{
    PyObject *number = PyTuple_GET_ITEM(arguments, index);
    int overflow;
    return PyLong_Check(number) ? PyLong_AsLongAndOverflow(number, &overflow) : 0;
}

static void announce_signal(long pid)
{
    char sign[16];
    snprintf(sign, sizeof sign, LOOM_SIGN_KILL "%s", l64a(pid));
    loom_lookouts_attend(false);
    loom_give_sign(sign);
}

static bool starts_child(const char *event)
{
    static const char *const events[] = {"subprocess.Popen", "os.fork", "os.forkpty",
                                         "os.posix_spawn", "os.system"};
    for (size_t i = 0; i < LOOM_COUNT(events); i++)
        if (strcmp(event, events[i]) == 0)
            return true;
    return false;
}

/* A program may raise any of these events itself, with other arguments. */
static int on_event(const char *event, PyObject *arguments, void *unused)
{
    (void)unused;
    if (strncmp(event, "os.", 3) != 0 && strncmp(event, "sub", 3) != 0)
        return 0;
    bool has_two = PyTuple_GET_SIZE(arguments) >= 2;
    if (starts_child(event)) {
        loom_lookouts_attend(true);
        if (has_two && asks_for_version(PyTuple_GET_ITEM(arguments, 1)))
            loom_give_sign(LOOM_SIGN_NO_CODE);
    } else if (strncmp(event, "os.kill", 7) == 0 && has_two && number_at(arguments, 0) > 0 &&
               number_at(arguments, 1) > 0) {
        announce_signal(number_at(arguments, 0));
    }
    return 0;
}

void loom_audit_children(void)
{
    static bool is_added;
    const char *traces = is_added ? NULL : getenv(LOOM_TRACE_VARIABLE);
    if (!traces || !strchr(traces, '/'))
        return;
    is_added = true;
    PyObject *executable = PySys_GetObject("executable");
    PyObject *path =
        executable && PyUnicode_Check(executable) ? PyUnicode_EncodeFSDefault(executable) : NULL;
    if (path)
        loom_lookouts_trust(PyBytes_AS_STRING(path));
    Py_XDECREF(path);
    PyErr_Clear();
    /* Another hook may refuse it, and the trace does without. */
    if (PySys_AddAuditHook(on_event, NULL) < 0)
        PyErr_Clear();
}
