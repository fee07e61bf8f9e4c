#include "swig/epilogue.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>

static struct loom_gauge *gauge;
static struct loom_list words;
static pid_t owner;

static void run(void)
{
    if (owner != getpid())
        return;
    struct loom_error error = {0};
    if (loom_gauge_stop(gauge, &error) < 0)
        loom_strings_add(&words, error.message, strlen(error.message));
    char **argv = words.items;
    pid_t child;
    int code = posix_spawn(&child, argv[0], NULL, NULL, argv, environ);
    if (code != 0)
        fprintf(stderr,
                "perfloom: Cannot run %s to write the results: %s. The recording stays, so use "
                "`perfloom export`.\n",
                argv[0], strerror(code));
    while (code == 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
}

bool loom_epilogue_reserve(void)
{
    return Py_AtExit(run) == 0;
}

PyObject *loom_epilogue_set(struct loom_gauge *given_gauge, PyObject *command)
{
    gauge = given_gauge;
    loom_strings_free(&words);
    if (!PyList_Check(command) || !PyList_Size(command))
        return PyErr_Format(PyExc_TypeError, "a list of bytes is required");
    for (Py_ssize_t i = 0; i < PyList_Size(command); i++) {
        const char *word = PyBytes_AsString(PyList_GetItem(command, i));
        if (!word)
            return NULL;
        if (!loom_strings_add(&words, word, strlen(word)))
            return PyErr_NoMemory();
    }
    owner = getpid();
    Py_RETURN_NONE;
}
