#include "swig/cpython/tracer/functions.h"

#include "workload/base/map.h"
#include "workload/probe/costs.h"

Py_ssize_t loom_code_slot = -1;

static bool awaits_main;
static struct loom_map builtin_tags;
static unsigned builtin_epoch;

int loom_functions_prepare(void)
{
    loom_code_slot = PyUnstable_Eval_RequestCodeExtraIndex(NULL);
    if (loom_code_slot < 0)
        PyErr_SetString(PyExc_RuntimeError, "Other tools have taken all slots of code objects.");
    return loom_code_slot < 0 ? -1 : 0;
}

void loom_functions_await_main(void)
{
    awaits_main = true;
}

bool loom_functions_are_awaited(void)
{
    return awaits_main;
}

static const char *text_of(PyObject *text, const char *otherwise)
{
    const char *utf8 = text && PyUnicode_Check(text) ? PyUnicode_AsUTF8(text) : NULL;
    PyErr_Clear();
    return utf8 ? utf8 : otherwise;
}

#if PY_VERSION_HEX < 0x030b0000

/* A name such as `__private` is stored with that of its class. */
static PyObject *member_of(PyTypeObject *type, PyObject *name)
{
    const char *text = text_of(name, "");
    const char *owner = type->tp_name + strspn(type->tp_name, "_");
    PyObject *key = strncmp(text, "__", 2) == 0 ? PyUnicode_FromFormat("_%s%s", owner, text) : NULL;
    PyObject *member = key ? PyDict_GetItem(type->tp_dict, key) : NULL;
    Py_XDECREF(key);
    return member ? member : PyDict_GetItem(type->tp_dict, name);
}

/* The class, among those of `self`, in which the code is defined. */
static void put_class(char *text, size_t size, PyCodeObject *code, PyObject *self)
{
    PyTypeObject *type = !self ? NULL : PyType_Check(self) ? (PyTypeObject *)self : Py_TYPE(self);
    const char *file = text_of(code->co_filename, "");
    for (Py_ssize_t i = 0; type && type->tp_mro && i < PyTuple_GET_SIZE(type->tp_mro); i++) {
        PyTypeObject *base = (PyTypeObject *)PyTuple_GET_ITEM(type->tp_mro, i);
        PyObject *member = member_of(base, code->co_name);
        if (!member || !(base->tp_flags & Py_TPFLAGS_HEAPTYPE))
            continue;
        PyCodeObject *own = PyFunction_Check(member) ? (void *)PyFunction_GET_CODE(member) : NULL;
        /* A function from another file is taken for a decorator's wrapper. */
        if (own && own != code && strcmp(text_of(own->co_filename, ""), file) == 0)
            continue;
        snprintf(text, size, ".%s", base->tp_name);
        return;
    }
}

#else

/* Of `f.<locals>.Outer.Inner.method`, that is Outer.Inner. */
static void put_class(char *text, size_t size, PyCodeObject *code, PyObject *self)
{
    (void)self;
    const char *start = text_of(code->co_qualname, "");
    const char *end = strrchr(start, '.');
    const char *bracket = end ? memrchr(start, '>', (size_t)(end - start)) : NULL;
    if (bracket)
        start = bracket + 2;
    if (end && start < end)
        snprintf(text, size, ".%.*s", (int)(end - start), start);
}

#endif

static loom_tag ask_probes(PyCodeObject *code, const char *module, PyObject *self, bool is_callback)
{
    char class[LOOM_MAX_REGION_NAME + 2] = "";
    char name[LOOM_MAX_REGION_NAME + 2];
    put_class(class, sizeof class, code, self);
    if (snprintf(name, sizeof name, "%s%s:%s", module, class, text_of(code->co_name, "?")) < 0)
        return 0;
    PyObject *file = PyUnicode_AsEncodedString(code->co_filename, "utf-8", "surrogateescape");
    loom_tag tag = loom_calls_tag(&(struct loom_label){
        .text = name,
        .file = file ? PyBytes_AS_STRING(file) : NULL,
        .line = (uint64_t)code->co_firstlineno,
        .kind = LOOM_LABEL_PYTHON,
        .call_type = loom_call_type_of(code, is_callback),
    });
    Py_XDECREF(file);
    return tag;
}

static void store_tag(PyObject *code, uintptr_t epoch, loom_tag tag)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the slot holds any bits. */
    PyUnstable_Code_SetExtra(code, loom_code_slot, (void *)(epoch << 32 | tag));
}

void loom_give_tag(PyObject *code, loom_tag tag)
{
    store_tag(code, atomic_load(&loom_tag_epoch), tag);
}

loom_tag loom_make_tag(PyCodeObject *code, PyObject *globals, PyObject *self, bool is_callback)
{
    struct loom_effort effort = loom_effort_begin();
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    uintptr_t epoch = atomic_load(&loom_tag_epoch);
    const char *module = text_of(globals ? PyDict_GetItemString(globals, "__name__") : NULL, "?");
    /* That is what multiprocessing calls the main module in a child. */
    if (strcmp(module, "__mp_main__") == 0)
        module = "__main__";
    awaits_main = awaits_main && strcmp(module, "__main__") != 0 && strcmp(module, "runpy") != 0;
    loom_tag tag = awaits_main ? 0 : ask_probes(code, module, self, is_callback);
    if (!awaits_main)
        store_tag((PyObject *)code, epoch, tag);
    PyErr_Restore(type, value, traceback);
    loom_effort_end(effort);
    return tag;
}

loom_tag loom_tag_of_call(PyFrameObject *frame, PyCodeObject *code, bool is_callback)
{
    loom_tag tag;
    if (loom_known_tag(code, &tag))
        return tag;
#if PY_VERSION_HEX < 0x030b0000
    PyObject *self = code->co_argcount ? frame->f_localsplus[0] : NULL;
    /* An argument that a closure uses has moved into its cell. */
    for (Py_ssize_t i = 0; !self && code->co_cell2arg && i < PyTuple_GET_SIZE(code->co_cellvars);
         i++)
        if (code->co_cell2arg[i] == 0 && frame->f_localsplus[code->co_nlocals + i])
            self = PyCell_GET(frame->f_localsplus[code->co_nlocals + i]);
    /* A module's function may have the name of an attribute of its argument. */
    PyObject *global = PyDict_GetItem(frame->f_globals, code->co_name);
    if (global && PyFunction_Check(global) && PyFunction_GET_CODE(global) == (PyObject *)code)
        self = NULL;
    return loom_make_tag(code, frame->f_globals, self, is_callback);
#else
    PyObject *globals = PyFrame_GetGlobals(frame);
    tag = loom_make_tag(code, globals, NULL, is_callback);
    Py_DECREF(globals);
    return tag;
#endif
}

/* The type that has the method, which may be a base of that of its object. */
static PyTypeObject *owner_of(PyObject *callable, const PyMethodDef *method)
{
    if (!PyCFunction_Check(callable))
        return PyDescr_TYPE(callable);
    PyObject *self = ((PyCFunctionObject *)callable)->m_self;
    if (!self || PyModule_Check(self) || PyCapsule_CheckExact(self))
        return NULL;
    for (int is_meta = !PyType_Check(self); is_meta <= 1; is_meta++)
        for (PyTypeObject *type = is_meta ? Py_TYPE(self) : (void *)self; type;
             type = type->tp_base)
            for (const PyMethodDef *own = type->tp_methods; own && own->ml_name; own++)
                if (own == method)
                    return type;
    return PyType_Check(self) ? (PyTypeObject *)self : Py_TYPE(self);
}

static loom_tag make_builtin_tag(PyObject *callable, const PyMethodDef *method)
{
    struct loom_effort effort = loom_effort_begin();
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    char name[LOOM_MAX_REGION_NAME + 2];
    const PyTypeObject *owner = owner_of(callable, method);
    const char *scope =
        owner ? owner->tp_name : text_of(((PyCFunctionObject *)callable)->m_module, "?");
    snprintf(name, sizeof name, "%s%s:%s", owner && !strchr(scope, '.') ? "builtins." : "", scope,
             method->ml_name);
    PyErr_Restore(type, value, traceback);
    loom_tag tag = loom_calls_tag(&(struct loom_label){
        .text = name, .kind = LOOM_LABEL_BUILTIN, .call_type = LOOM_CALL_BUILTIN});
    loom_effort_end(effort);
    return tag;
}

static inline struct loom_map *current_builtin_tags(void)
{
    unsigned epoch = atomic_load_explicit(&loom_tag_epoch, memory_order_relaxed);
    if (builtin_epoch != epoch)
        loom_map_free(&builtin_tags);
    builtin_epoch = epoch;
    return &builtin_tags;
}

void loom_give_builtin_tag(const PyMethodDef *method, loom_tag tag)
{
    loom_map_set(current_builtin_tags(), (uintptr_t)method, tag);
}

loom_tag loom_tag_of_builtin(PyObject *callable, const void **key)
{
    const PyMethodDef *method = NULL;
    if (Py_IS_TYPE(callable, &PyMethodDescr_Type))
        method = ((PyMethodDescrObject *)callable)->d_method;
    else if (PyCFunction_Check(callable))
        method = ((PyCFunctionObject *)callable)->m_ml;
    if (!method)
        return 0;
    *key = method;
    size_t tag = loom_map_get(current_builtin_tags(), (uintptr_t)method);
    if (tag == LOOM_ABSENT && awaits_main)
        return 0;
    if (tag == LOOM_ABSENT)
        loom_map_set(&builtin_tags, (uintptr_t)method, tag = make_builtin_tag(callable, method));
    return (loom_tag)tag;
}
