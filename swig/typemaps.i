/* Texts are in the file system's encoding, so any name that Python can hold gets through. */
%typemap(in) const char * (PyObject *encoded = NULL) {
    if (!PyUnicode_FSConverter($input, &encoded))
        SWIG_fail;
    $1 = PyBytes_AS_STRING(encoded);
}
%typemap(freearg) const char * "Py_XDECREF(encoded$argnum);"

/* Python passes no error argument, and a filled one becomes the exception. */
%typemap(in, numinputs=0) struct loom_error *error (struct loom_error failure) {
    failure.code = 0;
    $1 = &failure;
}
%typemap(argout) struct loom_error *error {
    if ($1->code) {
        Py_XDECREF($result);
        loom_python_raise($1);
        SWIG_fail;
    }
}

/* A struct that has a schema is a dict in Python. */
%define STRUCT_ARGUMENT(type)
%typemap(in) struct type * (struct type value = {0}) {
    $1 = &value;
    if (loom_python_to_struct($input, &type##_schema, $1) < 0)
        SWIG_fail;
}
%typemap(freearg) struct type * {
    if ($1)
        loom_schema_clear(&type##_schema, $1);
}
%enddef

%define STRUCT_RESULT(type)
%typemap(out) const struct type * {
    $result = loom_python_from_struct(&type##_schema, $1);
}
%enddef

%define STRUCT_FILLED(type)
STRUCT_ARGUMENT(type)
%typemap(in, numinputs=0) struct type * (struct type value = {0}) "$1 = &value;"
%typemap(argout) struct type * {
    Py_XDECREF($result);
    $result = loom_python_from_struct(&type##_schema, $1);
}
%enddef
