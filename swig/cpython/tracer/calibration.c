#include "swig/cpython/tracer/calibration.h"

#include "swig/cpython/tracer/hooks.h"
#include "workload/probe/dry_run.h"

static const char source[] = "def leaf(x): return x\n"
                             "def steps(r):\n"
                             " for x in r: yield x\n"
                             "def call(r, f):\n"
                             " for x in r: leaf(x)\n"
                             "def call_back(r, f):\n"
                             " for x in f: pass\n"
                             "def resume(r, f):\n"
                             " for x in steps(r): pass\n"
                             "def call_c(r, f):\n"
                             " for x in r: do_nothing(x)\n"
                             "def add(r, f):\n"
                             " for x in r: x = x + x\n"
                             "def down(n): return n and down(n - 1)\n"
                             "def recurse(r, f):\n"
                             " for x in r[::32]: down(31)\n";

/* The share of that recursion's calls that cost more. */
#define DEEP_SHARE ((32.0F - LOOM_DEEP) / 32)

/* There is a drill for each type of Python's calls, and these two. */
enum { NO_CALLS = LOOM_CALL_NO_TYPE, RECURSION = LOOM_CALL_TYPES };

static const struct {
    const char *loop;
    const char *callee;
} drills[] = {
    [NO_CALLS] = {"add"},
    [RECURSION] = {"recurse", "down"},
    [LOOM_CALL_PYTHON] = {"call", "leaf"},
    [LOOM_CALL_CALLBACK] = {"call_back", "leaf"},
    [LOOM_CALL_GENERATOR] = {"resume", "steps"},
    [LOOM_CALL_BUILTIN] = {"call_c"},
};

static PyObject *do_nothing(PyObject *self, PyObject *argument)
{
    (void)self;
    return Py_NewRef(argument);
}

static PyMethodDef builtin = {"do_nothing", do_nothing, METH_O};

struct stage {
    const struct loom_hook *hook;
    struct loom_dry_run *dry_run;
    PyObject *globals[2]; /* Python specialises code for how it runs, so the hooks have their own */
    PyObject *items;
    PyObject *builtins;
    unsigned drill;
};

static bool exercise(void *context, bool is_hooked)
{
    const struct stage *stage = context;
    PyObject *globals = stage->globals[is_hooked];
    PyObject *loop = PyDict_GetItemString(globals, drills[stage->drill].loop);
    PyObject *helper = stage->drill == LOOM_CALL_CALLBACK
                           ? PyObject_CallFunctionObjArgs((PyObject *)&PyMap_Type,
                                                          PyDict_GetItemString(globals, "leaf"),
                                                          stage->items, NULL)
                           : Py_NewRef(Py_None);
    if (!helper)
        return false;
    if (is_hooked && stage->hook->turn)
        stage->hook->turn(true);
    PyObject *result = PyObject_CallFunctionObjArgs(loop, stage->items, helper, NULL);
    if (is_hooked && stage->hook->turn)
        stage->hook->turn(false);
    Py_DECREF(helper);
    Py_XDECREF(result);
    return result;
}

static bool time_drill(struct stage *stage, unsigned drill, loom_tag tag,
                       struct loom_timing *timing)
{
    stage->drill = drill;
    if (drill == LOOM_CALL_BUILTIN)
        loom_give_builtin_tag(&builtin, tag);
    else if (drills[drill].callee)
        loom_give_tag(
            PyFunction_GET_CODE(PyDict_GetItemString(stage->globals[1], drills[drill].callee)),
            tag);
    return loom_dry_run_time(stage->dry_run, exercise, stage, timing);
}

static bool occurs(const struct loom_hook *hook, enum loom_call_type type)
{
    if (type == LOOM_CALL_BUILTIN)
        return hook->has_c_calls || hook->slows_all_code;
    return type != LOOM_CALL_CALLBACK || hook->tells_callbacks;
}

static float at_least_0(float cost)
{
    return cost > 0 ? cost : 0;
}

/* A hook that slows all code down can't be taken out of code that makes no calls. So that functions
 * still compare, a call keeps as much of that slowdown as other code has. */
static bool measure(struct stage *stage, struct loom_cost costs[LOOM_CALL_TYPES])
{
    const struct loom_hook *hook = stage->hook;
    struct loom_timing timing = {0};
    if (hook->slows_all_code && !time_drill(stage, NO_CALLS, 0, &timing))
        return false;
    float slowdown = timing.plain > 0 ? timing.added / timing.plain : 0;
    for (enum loom_call_type type = LOOM_CALL_PYTHON; type <= LOOM_CALL_BUILTIN; type++) {
        if (!occurs(hook, type) || (type == LOOM_CALL_BUILTIN && !hook->has_c_calls))
            continue;
        if (!time_drill(stage, type, loom_dry_run_tag(stage->dry_run), &timing) ||
            timing.inside <= 0)
            return false;
        costs[type] =
            loom_split_cost(at_least_0(timing.added - slowdown * timing.plain), timing.inside);
    }
    if (hook->nests_in_c) {
        struct loom_cost *cost = &costs[LOOM_CALL_PYTHON];
        if (!time_drill(stage, RECURSION, loom_dry_run_tag(stage->dry_run), &timing))
            return false;
        cost->unwinding = at_least_0(timing.added - cost->callee - cost->caller) / DEEP_SHARE;
    }
    /* These come last, as sys.monitoring then drops the callees' events for good. */
    for (enum loom_call_type type = LOOM_CALL_PYTHON; type <= LOOM_CALL_BUILTIN; type++) {
        if (!occurs(hook, type) || (hook->attach && !hook->has_c_calls))
            continue;
        if (!time_drill(stage, type, 0, &timing))
            return false;
        costs[type].skipped = at_least_0(timing.added - slowdown * timing.plain);
    }
    if (!occurs(hook, LOOM_CALL_CALLBACK))
        costs[LOOM_CALL_CALLBACK] = costs[LOOM_CALL_PYTHON];
    return true;
}

/* Nobody wants any of its functions yet. `hook` is NULL for the loops that run without one. */
static PyObject *define_drills(PyObject *builtins, const struct loom_hook *hook)
{
    PyObject *module = Py_CompileString(source, "<perfloom>", Py_file_input);
    PyObject *globals = module ? PyDict_New() : NULL;
    /* An audit hook may refuse it, and the trace does without. */
    if (!globals || PyDict_SetItemString(globals, "__builtins__", builtins) < 0) {
        PyErr_Clear();
        Py_XDECREF(module);
        Py_XDECREF(globals);
        return NULL;
    }
    loom_give_tag(module, 0);
    PyObject *result = PyEval_EvalCode(module, globals, globals);
    PyObject *value;
    for (Py_ssize_t at = 0; result && PyDict_Next(globals, &at, NULL, &value);) {
        if (!PyFunction_Check(value))
            continue;
        loom_give_tag(PyFunction_GET_CODE(value), 0);
        if (hook && hook->attach && hook->attach(hook, PyFunction_GET_CODE(value)) < 0)
            Py_CLEAR(result);
    }
    if (!result)
        Py_CLEAR(globals);
    Py_XDECREF(result);
    Py_DECREF(module);
    return globals;
}

static bool set_stage(struct stage *stage)
{
    stage->builtins = Py_BuildValue("{sN}", builtin.ml_name, PyCFunction_New(&builtin, NULL));
    stage->items = stage->builtins ? PyTuple_New(LOOM_DRY_RUN_CALLS) : NULL;
    for (Py_ssize_t i = 0; stage->items && i < LOOM_DRY_RUN_CALLS; i++)
        PyTuple_SET_ITEM(stage->items, i, PyLong_FromLong(1));
    return stage->items && (stage->globals[0] = define_drills(stage->builtins, NULL)) &&
           (stage->globals[1] = define_drills(stage->builtins, stage->hook));
}

static void clear_stage(struct stage *stage)
{
    for (size_t i = 0; i < LOOM_COUNT(stage->globals); i++) {
        /* Its functions refer to it, and would be left for the program's collector to find. */
        if (stage->globals[i])
            PyDict_Clear(stage->globals[i]);
        Py_XDECREF(stage->globals[i]);
    }
    Py_XDECREF(stage->items);
    Py_XDECREF(stage->builtins);
}

int loom_hook_calibrate(struct loom_hook *hook)
{
    PyThreadState *thread = PyThreadState_Get();
    struct stage stage = {hook};
    if (hook->is_calibrated || !(stage.dry_run = loom_dry_run_begin(loom_stack_of(thread))))
        return 0;
    /* Neither finalizers nor the program's debugger or profiler are to run meanwhile. */
    int collects = PyGC_Disable();
    Py_tracefunc trace = thread->c_tracefunc;
    Py_tracefunc profile = thread->c_profilefunc;
    loom_swap_tracers(thread, NULL, NULL);

    struct loom_cost costs[LOOM_CALL_TYPES] = {0};
    hook->is_calibrated = set_stage(&stage) && measure(&stage, costs);
    if (hook->is_calibrated)
        memcpy(hook->costs, costs, sizeof costs);
    clear_stage(&stage);

    loom_swap_tracers(thread, trace, profile);
    if (collects)
        PyGC_Enable();
    loom_dry_run_end(stage.dry_run);
    if (PyErr_ExceptionMatches(PyExc_RecursionError))
        PyErr_Clear();
    return PyErr_Occurred() ? -1 : 0;
}

void loom_hook_announce(const struct loom_hook *hook)
{
    for (enum loom_call_type type = LOOM_CALL_PYTHON; type <= LOOM_CALL_BUILTIN; type++)
        loom_costs_set(type, hook->costs[type]);
}
