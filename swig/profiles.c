#include "swig/profiles.h"

#include "swig/convert.h"
#include "workload/analysis/stream/saving.h"

PyObject *loom_profile_dump(const struct loom_profile *profile)
{
    struct loom_bytes stream = {0};
    loom_put_preamble(&stream);
    loom_put_profile(&stream, profile);
    PyObject *dump = stream.failed
                         ? PyErr_NoMemory()
                         : PyBytes_FromStringAndSize((char *)stream.data, (Py_ssize_t)stream.size);
    loom_bytes_free(&stream);
    return dump;
}

PyObject *loom_profile_restore(struct loom_profile *profile, PyObject *dump)
{
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(dump, &data, &size) < 0)
        return NULL;
    struct loom_reader reader = {0};
    struct loom_frame frame;
    struct loom_error error = {0};
    loom_reader_feed(&reader, data, (size_t)size);
    while (!error.code && loom_reader_next(&reader, &frame, &error) > 0) {
        int status = loom_profile_take(profile, &frame);
        if (status < 0)
            loom_fail_system(&error, -status, "unpickle the stacks");
    }
    loom_reader_free(&reader);
    if (error.code)
        loom_python_raise(&error);
    return error.code ? NULL : Py_NewRef(Py_None);
}
