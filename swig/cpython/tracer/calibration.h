/* Measures what the hooks add to each type of Python's calls, on a few loops of its own. */
#ifndef LOOM_SWIG_CPYTHON_TRACER_CALIBRATION_H
#define LOOM_SWIG_CPYTHON_TRACER_CALIBRATION_H

#include <Python.h>

#include "workload/probe/costs.h"

/* One way to hook the interpreter. */
struct loom_hook {
    /* For hooks that are set in the code: hooks one of the loops or callees. Or NULL. */
    int (*attach)(const struct loom_hook *hook, PyObject *code);
    /* For the others: hooks the calling thread for one loop, or stops. Or NULL. */
    void (*turn)(bool is_on);
    bool has_c_calls;
    bool tells_callbacks; /* from calls by Python, which cost it more */
    bool slows_all_code;
    bool nests_in_c; /* and the stack has room to try that */

    bool is_calibrated;
    struct loom_cost costs[LOOM_CALL_TYPES];
};

/* Fills the last two members, unless they are filled. Where that can't be done, the costs stay 0.
 * It fails only with an exception of the program's, as from a signal handler that was due. */
int loom_hook_calibrate(struct loom_hook *hook);

/* Tells the probes that Python's calls now cost this. */
void loom_hook_announce(const struct loom_hook *hook);

#endif
