/* Turns a recording into another format. Of each folder in turn, an exporter sees the sampled
 * stacks, the calls and regions of a mark reader, and then the rows of a timeline. All its
 * functions are for one thread. */
#ifndef LOOM_EXPORT_EXPORTER_H
#define LOOM_EXPORT_EXPORTER_H

#include "workload/analysis/marks/reader.h"
#include "workload/analysis/mpi/cut_operations.h"
#include "workload/analysis/stacks/profile.h"
#include "workload/analysis/stream/timeline.h"

#define LOOM_NO_RANK (-1)

struct loom_exporter;

/* Writes to the empty file `fd`, which it borrows. Arrows need the whole streams of one MPI job. */
struct loom_exporter *loom_exporter_open_perfetto(int fd, bool with_arrows,
                                                  struct loom_error *error);

/* So do these two. They see only weighted paths, so no mark reader may be read for them. */
struct loom_exporter *loom_exporter_open_folded(int fd, bool per_rank, bool per_thread,
                                                struct loom_error *error);

/* The texts name what a sample's count and weight are of, and the unit of the latter. */
struct loom_exporter *loom_exporter_open_pprof(int fd, const char *counted, const char *weight,
                                               const char *unit, bool is_sampled,
                                               struct loom_error *error);

/* One that writes nothing, for a format that Python makes of what another visitor has gathered. */
struct loom_exporter *loom_exporter_open_null(struct loom_error *error);

/* Loads the writer from `library`, and writes traces.otf2, traces.def and traces/ into the empty
 * `folder`. */
struct loom_exporter *loom_exporter_open_otf2(const char *library, const char *folder,
                                              struct loom_error *error);

/* Comes first, if there are ranks. */
void loom_exporter_expect_ranks(struct loom_exporter *exporter, unsigned count);

/* Where absent ranks are left out, all other calls take places in place of ranks. This gives the
 * rank at the next place. */
void loom_exporter_renumber_rank(struct loom_exporter *exporter, unsigned rank);

/* For a selection, in a format whose readers match messages themselves. It borrows `cut`. */
void loom_exporter_leave_out(struct loom_exporter *exporter, const struct loom_cut_operations *cut);

/* Comes before the mark reader's first read, and once the timeline has its columns. The timeline's
 * rows must be cumulative. The mark reader borrows the exporter, and its alignment holds for the
 * rows too. `rank` is LOOM_NO_RANK unless the folder is one of a launch's. */
void loom_exporter_begin_folder(struct loom_exporter *exporter, struct loom_mark_reader *reader,
                                struct loom_timeline *timeline, int rank);

/* Says that the folder's process with these two in its header is a rank. `is_local` says
 * that it ran on the folder's host, so that the samples with its pid are its own. */
void loom_exporter_name_rank(struct loom_exporter *exporter, uint64_t pid, uint64_t monotonic_ns,
                             unsigned rank, bool is_local);

/* Comes after the ranks are named and before the mark reader's first read, for every folder or for
 * none. `timeline` has read the whole folder into `profile`. That is the same for all folders, is
 * borrowed until the exporter is closed, and has no samples after the folder's end. A profile of
 * traced calls comes instead just before that end. */
int loom_exporter_take_stacks(struct loom_exporter *exporter, struct loom_profile *profile,
                              struct loom_timeline *timeline, struct loom_error *error);

/* A sentence about the samples, for a format that has room for it. */
void loom_exporter_remark(struct loom_exporter *exporter, const char *text);

/* Fails if anything so far has. */
int loom_exporter_check(const struct loom_exporter *exporter, struct loom_error *error);

/* After the mark reader's last read: takes the rows that wait in the timeline. */
int loom_exporter_take_rows(struct loom_exporter *exporter, struct loom_timeline *timeline,
                            struct loom_error *error);

int loom_exporter_end_folder(struct loom_exporter *exporter, struct loom_timeline *timeline,
                             struct loom_error *error);

/* After at least one folder. */
int loom_exporter_finish(struct loom_exporter *exporter, struct loom_error *error);

/* Releases its files now. After this, it can only be freed. */
void loom_exporter_close(struct loom_exporter *exporter);

/* Accepts NULL. */
void loom_exporter_free(struct loom_exporter *exporter);

#endif
