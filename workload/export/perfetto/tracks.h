/* Describes Perfetto's tracks: processes, threads and counters. */
#ifndef LOOM_EXPORT_PERFETTO_TRACKS_H
#define LOOM_EXPORT_PERFETTO_TRACKS_H

#include "workload/export/perfetto/packets.h"

/* Ready for use when zeroed, but for `sink`. */
struct loom_tracks {
    struct loom_sink *sink;
    uint64_t count;
    struct loom_map taken_ids;

    /* Of the folder. The keys are made of a pid or a tid, and of the rank that its process is. */
    struct loom_map shown_ids;
    struct loom_map processes;
    struct loom_map threads;
    uint64_t rank_track; /* or 0 */
};

/* Perfetto takes all that have one pid or tid for one, and ranks on two hosts may well have. */
uint64_t loom_tracks_shown_id(struct loom_tracks *tracks, uint64_t id, int32_t rank);

/* These three return the new track. A thread's process must have been added. */
uint64_t loom_tracks_add_process(struct loom_tracks *tracks, uint64_t pid, int32_t rank,
                                 const struct loom_list *command);
uint64_t loom_tracks_add_thread(struct loom_tracks *tracks, uint64_t pid, int32_t rank,
                                uint32_t tid);
uint64_t loom_tracks_add_counter(struct loom_tracks *tracks, const struct loom_column *column,
                                 uint64_t parent);

/* Adds the sampled threads and processes that have no track yet. */
void loom_tracks_add_sampled(struct loom_tracks *tracks);

void loom_tracks_end_folder(struct loom_tracks *tracks);
void loom_tracks_free(struct loom_tracks *tracks);

#endif
