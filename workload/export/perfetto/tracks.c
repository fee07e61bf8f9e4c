#include "workload/export/perfetto/tracks.h"

#include <stdio.h>
#include <string.h>

/* No kernel gives a process or a thread this id, or a higher one. */
#define FIRST_SPARE_ID (1 << 22)

static uint64_t key_of(uint64_t id, int32_t rank)
{
    return loom_blend(id, (uint64_t)rank);
}

static void note(struct loom_tracks *tracks, struct loom_map *map, uint64_t key, size_t value)
{
    loom_exporter_require(tracks->sink->exporter, loom_map_set(map, key, value));
}

/* Its id is then `tracks->count`. */
static struct loom_packet begin_track(struct loom_tracks *tracks, uint64_t parent)
{
    struct loom_bytes *out = &tracks->sink->out;
    struct loom_packet packet = loom_packet_begin(out, PACKET_TRACK, 0);
    loom_proto_number(out, TRACK_ID, ++tracks->count);
    if (parent)
        loom_proto_number(out, TRACK_PARENT, parent);
    return packet;
}

uint64_t loom_tracks_shown_id(struct loom_tracks *tracks, uint64_t id, int32_t rank)
{
    size_t shown = loom_map_get(&tracks->shown_ids, key_of(id, rank));
    if (shown != LOOM_ABSENT)
        return shown;
    bool is_taken = id >= FIRST_SPARE_ID || loom_map_get(&tracks->taken_ids, id) != LOOM_ABSENT;
    shown = is_taken ? FIRST_SPARE_ID + tracks->taken_ids.count : id;
    note(tracks, &tracks->taken_ids, shown, 0);
    note(tracks, &tracks->shown_ids, key_of(id, rank), shown);
    return shown;
}

static uint64_t add_process(struct loom_tracks *tracks, uint64_t pid, int32_t rank,
                            const char *program, const struct loom_list *command)
{
    struct loom_bytes *out = &tracks->sink->out;
    int32_t folder_rank = tracks->sink->exporter->folder_rank;
    char name[320];
    if (rank >= 0)
        snprintf(name, sizeof name, "MPI Rank %d", rank);
    else
        snprintf(name, sizeof name, "%.255s of rank %d", program ? program : "Process",
                 folder_rank);

    struct loom_packet packet = begin_track(tracks, 0);
    size_t start = loom_proto_begin(out, TRACK_PROCESS);
    loom_proto_number(out, PROCESS_PID, loom_tracks_shown_id(tracks, pid, rank));
    loom_proto_text(out, PROCESS_NAME, rank >= 0 || folder_rank >= 0 ? name : program);
    LOOM_EACH(char *, word, *command)
        loom_proto_text(out, PROCESS_WORD, *word);
    loom_proto_end(out, start);
    loom_packet_end(out, packet);
    note(tracks, &tracks->processes, key_of(pid, rank), tracks->count);
    if (rank >= 0 && rank == folder_rank)
        tracks->rank_track = tracks->count;
    return tracks->count;
}

uint64_t loom_tracks_add_process(struct loom_tracks *tracks, uint64_t pid, int32_t rank,
                                 const struct loom_list *command)
{
    const char *program = command->count ? basename(*LOOM_AT(char *, *command, 0)) : NULL;
    return add_process(tracks, pid, rank, program, command);
}

uint64_t loom_tracks_add_thread(struct loom_tracks *tracks, uint64_t pid, int32_t rank,
                                uint32_t tid)
{
    struct loom_bytes *out = &tracks->sink->out;
    const struct loom_sampled_thread *sampled =
        loom_exporter_sampled(tracks->sink->exporter, pid, rank, tid);
    struct loom_packet packet =
        begin_track(tracks, loom_map_get(&tracks->processes, key_of(pid, rank)));
    size_t start = loom_proto_begin(out, TRACK_THREAD);
    loom_proto_number(out, THREAD_PID, loom_tracks_shown_id(tracks, pid, rank));
    loom_proto_number(out, THREAD_TID, loom_tracks_shown_id(tracks, tid, rank));
    loom_proto_text(out, THREAD_NAME, sampled ? sampled->name : NULL);
    loom_proto_end(out, start);
    loom_packet_end(out, packet);
    if (sampled)
        note(tracks, &tracks->threads, key_of(pid << 32 | tid, rank), tracks->count);
    return tracks->count;
}

uint64_t loom_tracks_add_counter(struct loom_tracks *tracks, const struct loom_column *column,
                                 uint64_t parent)
{
    struct loom_bytes *out = &tracks->sink->out;
    struct loom_packet packet = begin_track(tracks, parent);
    loom_proto_text(out, TRACK_NAME, column->name);
    size_t start = loom_proto_begin(out, TRACK_COUNTER);
    loom_proto_text(out, COUNTER_UNIT, column->unit);
    loom_proto_end(out, start);
    loom_packet_end(out, packet);
    return tracks->count;
}

void loom_tracks_add_sampled(struct loom_tracks *tracks)
{
    struct loom_exporter *exporter = tracks->sink->exporter;
    LOOM_EACH(struct loom_sampled_thread, thread, exporter->stacks.threads) {
        uint64_t pid = thread->pid;
        int32_t rank = loom_exporter_rank_with(exporter, pid);
        if (loom_map_get(&tracks->processes, key_of(pid, rank)) == LOOM_ABSENT)
            add_process(tracks, pid, rank, thread->process_name, &(struct loom_list){0});
        if (loom_map_get(&tracks->threads, key_of(pid << 32 | thread->tid, rank)) == LOOM_ABSENT)
            loom_tracks_add_thread(tracks, pid, rank, thread->tid);
        loom_sink_flush_if_full(tracks->sink);
    }
}

void loom_tracks_end_folder(struct loom_tracks *tracks)
{
    loom_map_free(&tracks->shown_ids);
    loom_map_free(&tracks->processes);
    loom_map_free(&tracks->threads);
    tracks->rank_track = 0;
}

void loom_tracks_free(struct loom_tracks *tracks)
{
    loom_tracks_end_folder(tracks);
    loom_map_free(&tracks->taken_ids);
}
