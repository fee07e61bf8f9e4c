/* One process's files in a recording: the parts of its stream, and its tail. */
#ifndef LOOM_PROBE_JOURNAL_H
#define LOOM_PROBE_JOURNAL_H

#include "workload/probe/place.h"
#include "workload/record/marks.h"

struct loom_journal;

/* Returns NULL if out of memory. Any other failure shows in loom_journal_error(). */
struct loom_journal *loom_journal_open(const struct loom_journal_place *place,
                                       const struct loom_probe_settings *settings);

/* After a failure, it does nothing. */
void loom_journal_write(struct loom_journal *journal, const struct loom_frame *frame);

/* Writes `records` in place of all marks so far. At any moment, a reader finds the old or the new.
 */
void loom_journal_replace_marks(struct loom_journal *journal, const struct loom_bytes *records);

/* The errno of the first failure, or 0. */
int loom_journal_error(const struct loom_journal *journal);

/* Whether anything more is worth writing. */
bool loom_journal_is_live(const struct loom_journal *journal);

/* An empty slot of the tail, or NULL after a failure or if it can no longer grow. */
struct loom_slot *loom_journal_take_slot(struct loom_journal *journal);
void loom_journal_return_slot(struct loom_journal *journal, struct loom_slot *slot);

/* Removes the tail, once the end record is written. A stream without any record goes too. */
void loom_journal_finish(struct loom_journal *journal);

/* Changes no file, so a fork may call it. Accepts NULL. */
void loom_journal_free(struct loom_journal *journal);

#endif
