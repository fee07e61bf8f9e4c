#include "swig/cpython/tracer/audit.h"

#include <fnmatch.h>

#include "swig/cpython/tracer/hooks.h"
#include "workload/in_process/child_watch.h"

#define OPTION "@(-V|-VV|--version|-h|--help)"

/* Matching takes time and stack, and a script may be of any length. */
#define LONGEST_QUESTION 512

/* Raises nothing. */
static bool matches(PyObject *word, const char *pattern)
{
    const char *text = PyBytes_Check(word)     ? PyBytes_AS_STRING(word)
                       : PyUnicode_Check(word) ? PyUnicode_AsUTF8(word)
                                               : NULL;
    PyErr_Clear();
    return text && strlen(text) < LONGEST_QUESTION && fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

/* Its output may be redirected, but no other command may follow. */
static bool script_asks_for_version(PyObject *script)
{
    return matches(script, "*python*([0-9.dmt]) " OPTION "?( *)") &&
           !matches(script, "*@(;|&&|[|][|]|\n)*");
}

static bool asks_for_version(PyObject *argv)
{
    Py_ssize_t count = PyList_Check(argv) ? PyList_GET_SIZE(argv) : 0;
    if (count != 2 && count != 3)
        return false;
    PyObject *last = PyList_GET_ITEM(argv, count - 1);
    if (count == 2 || matches(PyList_GET_ITEM(argv, 0), "?(*/)env"))
        return matches(last, OPTION);
    return matches(PyList_GET_ITEM(argv, 0), "*sh") && script_asks_for_version(last);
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
    loom_child_watches_attend(false);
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
        loom_child_watches_attend(true);
        if (has_two ? asks_for_version(PyTuple_GET_ITEM(arguments, 1))
                    : PyTuple_GET_SIZE(arguments) &&
                          script_asks_for_version(PyTuple_GET_ITEM(arguments, 0)))
            loom_give_sign(LOOM_SIGN_NO_CODE);
    } else if (strncmp(event, "os.kill", 7) == 0 && has_two && number_at(arguments, 1) > 0) {
        bool is_for_group = strcmp(event, "os.killpg") == 0 || number_at(arguments, 0) <= 0;
        announce_signal(is_for_group ? 0 : number_at(arguments, 0));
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
        loom_child_watches_trust(PyBytes_AS_STRING(path));
    Py_XDECREF(path);
    PyErr_Clear();
    /* Another hook may refuse it, and the trace does without. */
    if (PySys_AddAuditHook(on_event, NULL) < 0)
        PyErr_Clear();
}
