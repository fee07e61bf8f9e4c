/* Hooks the interpreter, so that the probes get its calls. */
#ifndef LOOM_SWIG_CPYTHON_TRACER_TRACER_H
#define LOOM_SWIG_CPYTHON_TRACER_TRACER_H

#include <Python.h>

/* Installs or removes the hooks, as the running probes now want. Returns whether calls are traced.
 */
PyObject *loom_tracer_update(void);

/* Each does what the probes' function of that name does, and then the above. */
PyObject *loom_tracer_pause(int is_paused);
PyObject *loom_tracer_join(const char *path);

/* Ends a pause for native calls alone: the hooks stay away. */
void loom_tracer_resume_native(void);

/* Stores an int or a str under a name, in the innermost call or region. */
PyObject *loom_tracer_parameter(const char *name, PyObject *value, int is_signed);

/* Stores that the program has switched recording off or on. That is all that it does. */
void loom_tracer_note_recording(int is_on);

/* Takes the paths of the running traces, one on each line, or "". It does without if the program
 * has the descriptor that this needs. */
void loom_tracer_show(const char *traces);

#endif
