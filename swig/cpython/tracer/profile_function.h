/* The profile function of Python 3.10 and 3.11. Each thread has a place for one, so the listener
 * has to be put there thread by thread, and again whenever the program has used that place. A
 * profile function of the program's goes on getting its events. */
#ifndef LOOM_SWIG_CPYTHON_TRACER_PROFILE_FUNCTION_H
#define LOOM_SWIG_CPYTHON_TRACER_PROFILE_FUNCTION_H

#include "swig/cpython/tracer/hooks.h"

/* Of all threads that there are. */
void loom_listener_start(void);
void loom_listener_stop(void);

void loom_listener_want_c_calls(bool are_wanted);

/* For the calibration: the calling thread alone, which has no other hooks. */
void loom_listener_turn(bool is_on);

bool loom_listener_hears(const PyThreadState *thread);

/* The calling thread is new, or has had its profile function replaced since its last Python call
 * or return. */
void loom_listener_catch_up(PyThreadState *thread);

/* Whether no other thread or greenlet has run Python code since the start. */
bool loom_listener_heard_only(const PyThreadState *thread);

/* These two bound a time in which no evaluator finds the threads that have to catch up. If there
 * were any, the second names that as a problem. */
void loom_listener_lose_sight(void);
void loom_listener_regain_sight(void);

/* The listener's next call shows whether another tool's evaluator passes frames on to ours, which
 * would say so by the second of these. If not, calls may have been missed before the start. */
void loom_listener_doubt_evaluator(void);
void loom_listener_trust_evaluator(void);

/* Names the problems that would otherwise be found only later. */
void loom_listener_check(void);

#endif
