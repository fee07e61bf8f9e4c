/* Where `x[i]` has run often, Python 3.11.2 enters __getitem__ without the frame evaluator, and
 * 3.11.7 no longer does. It does so only for a function whose version fits in 16 bits. */
#ifndef LOOM_SWIG_CPYTHON_TRACER_SUBSCRIPTS_H
#define LOOM_SWIG_CPYTHON_TRACER_SUBSCRIPTS_H

/* Uses those versions up, and takes them from the methods that have one. Call it while there is no
 * evaluator. It acts once, and only in 3.11 before 3.11.7. It runs Python code, so a signal's
 * handler may raise.
 */
int loom_stop_inlining_subscripts(void);

#endif
