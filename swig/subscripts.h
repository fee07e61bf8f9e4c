/* Where `x[i]` has run often, Python 3.11 enters __getitem__ without the frame evaluator. It does
 * so only for a function whose version fits in 16 bits. */
#ifndef LOOM_SWIG_SUBSCRIPTS_H
#define LOOM_SWIG_SUBSCRIPTS_H

/* Uses those versions up, and takes them from the methods that have one. Call it while there is no
 * evaluator. It acts once, and only in 3.11. */
void loom_stop_inlining_subscripts(void);

#endif
