/* Has another Python write a measurement's results where this one no longer can: at os._exit, on a
 * fatal SIGTERM, and after MPI_Finalize, which mpi4py calls only when Python has gone.
 *
 * A command and an environment are lists of bytes. Forks run no command. */
#ifndef LOOM_SWIG_CPYTHON_REGIONS_AT_EXIT_H
#define LOOM_SWIG_CPYTHON_REGIONS_AT_EXIT_H

#include <Python.h>

#include "workload/in_process/live_totals.h"

/* Starts a process in `folder` that is no child of this one, in a session of its own, with all
 * signals blocked and of the standard streams only the third. Returns its pid, or raises OSError.
 */
PyObject *loom_at_exit_detach(PyObject *command, PyObject *environment, const char *folder);

/* From now on the command runs when this process ends, with all signals blocked and with further
 * arguments: how it ends, 1 or 0 for whether it has children, and perhaps a problem.
 *
 *   exited      at os._exit, which waits for it
 *   terminated  in place of this process, so the command has to end by SIGTERM
 *   stopped     when Python has gone, after loom_at_exit_reserve() */
PyObject *loom_at_exit_arm(PyObject *command, PyObject *environment);

/* Between these two, this process writes the results itself, and a fatal SIGTERM waits. The command
 * is not run afterwards. */
void loom_at_exit_hold(void);
void loom_at_exit_release(void);

/* For the command: stores in a folder of streams that the process `pid` ended at that time, so that
 * its open calls count up to then. */
void loom_at_exit_note_end(const char *folder, int pid, long long end_ns);

/* The command comes after the last words of the modules that are imported from now on. False if
 * Python has no room for it. */
bool loom_at_exit_reserve(void);

/* It takes the live totals over, to stop them before the command runs. At os._exit it leaves that
 * to go on if there are children, which may still be recording. */
void loom_at_exit_set(struct loom_live_totals *given_live);

#endif
