/* Python's audit events tell when the program is about to start or signal a child. That is the
 * moment to take the news of earlier children, and to say what their news won't show. */
#ifndef LOOM_SWIG_CPYTHON_TRACER_AUDIT_H
#define LOOM_SWIG_CPYTHON_TRACER_AUDIT_H

/* A hook can't be removed, so it is added only once a program's own trace has reached this process.
 */
void loom_audit_children(void);

#endif
