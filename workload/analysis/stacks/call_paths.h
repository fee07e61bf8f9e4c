/* Turns traced calls into the weighted paths of a profile, which then serves as a sampled one does.
 *
 * There is one sample for each thread, path and slice of time, so memory does not grow with the
 * calls. Its weight is the path's own nanoseconds less the tracer's, its count is the calls that
 * began, and its time is the last at which it gained either. */
#ifndef LOOM_ANALYSIS_STACKS_CALL_PATHS_H
#define LOOM_ANALYSIS_STACKS_CALL_PATHS_H

#include "workload/analysis/marks/reader.h"
#include "workload/analysis/stacks/profile.h"

struct loom_call_paths;

/* It borrows `profile`, which takes no records. Regions are frames only `with_regions`. */
struct loom_call_paths *loom_call_paths_new(struct loom_profile *profile, bool with_regions,
                                            struct loom_error *error);

/* Before the first read of one that is `with_regions`: makes those its only frames. They are then
 * told apart by their names alone, as in a table of regions. */
void loom_call_paths_hide_calls(struct loom_call_paths *paths);

/* Before the first read: makes `count` slices from `start_ns` on. What comes before them is one
 * more, and so is what comes after. Without this, all time is one. Later it may only join them. */
void loom_call_paths_slice(struct loom_call_paths *paths, uint64_t start_ns, uint64_t length_ns,
                           uint64_t count);

/* Before the first read of `reader`, which is of the folder of `rank`, and borrows `paths`. */
void loom_call_paths_watch(struct loom_call_paths *paths, struct loom_mark_reader *reader,
                           uint64_t rank);

/* The same for another visitor, which passes all that it sees on to this one. */
struct loom_visitor *loom_call_paths_visitor(struct loom_call_paths *paths, uint64_t rank);

/* The stack that a thread of the current process is in, after the last of its moments. */
uint32_t loom_call_paths_stack(const struct loom_call_paths *paths, size_t thread_index);

/* For an owner that has used the profile's samples: drops them, and all stacks but those that
 * threads are in, which get new ids. The functions and the tasks keep theirs. */
void loom_call_paths_forget(struct loom_call_paths *paths);

/* Fails if memory has run out. */
int loom_call_paths_check(const struct loom_call_paths *paths, struct loom_error *error);

/* Accepts NULL. */
void loom_call_paths_free(struct loom_call_paths *paths);

#endif
