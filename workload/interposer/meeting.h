/* Finds out whether all ranks are recorded. That takes files: a message to a rank that runs without
 * us would reach its program, or never be answered. */
#ifndef LOOM_INTERPOSER_MEETING_H
#define LOOM_INTERPOSER_MEETING_H

#include <stdbool.h>

/* Every rank that asks gets the same answer, however late it comes and whoever is missing. */
bool loom_meeting_is_complete(const char *path, int rank, int size);

/* For rank 0, once all have their answer, so that the next program can meet in the same folder. */
void loom_meeting_clear(const char *path);

#endif
