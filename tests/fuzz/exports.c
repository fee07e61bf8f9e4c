/* A folder of streams, through each exporter. An input is a byte for the format, a byte of ranks,
 * and records: a byte of kind, two of size, and the payload. Those after the second header are a
 * probe's, and there kind 0 is its tail. */
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "workload/analysis/stream/replay.h"
#include "workload/export/call_trees.h"
#include "workload/export/format.h"
#include "workload/export/html/digest.h"
#include "workload/record/folder.h"

enum format { PERFETTO, FOLDED, PPROF, DIGEST, CALL_TREES, OTF2, FORMATS };

loom_otf2_opener loom_otf2_open;

static void write_folder(struct input input)
{
    struct loom_bytes streams[2] = {0};
    static struct loom_slot slot;
    size_t tail_size = 0;
    loom_put_preamble(&streams[0]);
    loom_put_preamble(&streams[1]);
    for (unsigned headers = 0; input.left;) {
        unsigned kind = (unsigned)take_number(&input, 1);
        struct input payload = take_bytes(&input, take_number(&input, 2) % sizeof slot);
        headers += kind == LOOM_RECORD_HEADER;
        if (kind) {
            loom_put_frame(&streams[headers > 1], kind, payload.at, payload.left);
        } else {
            memcpy(memset(&slot, 0, tail_size = sizeof slot), payload.at, payload.left);
        }
    }
    write_file("run/" LOOM_FIRST_PART, streams[0].data, streams[0].size);
    write_file("run/probe-7-1.000000.stream", streams[1].data, streams[1].size);
    write_file("run/probe-7-1.tail", &slot, tail_size);
    loom_bytes_free(&streams[0]);
    loom_bytes_free(&streams[1]);
}

static struct loom_exporter *open_exporter(enum format format, int fd, uint64_t start_ns)
{
    struct loom_error error;
    char folder[PATH_MAX];
    switch (format) {
    case PERFETTO:
        return loom_exporter_open_perfetto(fd, true, &error);
    case FOLDED:
        return loom_exporter_open_folded(fd, true, true, &error);
    case PPROF:
        return loom_exporter_open_pprof(fd, "samples", "cpu-clock", "nanoseconds", true, &error);
    case DIGEST:
        return loom_exporter_open_digest(start_ns, 1 << 30, 1 << 24, 1, 2, true, &error);
    case CALL_TREES:
        return loom_exporter_open_call_trees(&error);
    default:
        remove_files("otf2");
        write_file("otf2/.empty", NULL, 0);
        snprintf(folder, sizeof folder, "%s/otf2", scratch_folder());
        return loom_otf2_open(folder, &error);
    }
}

static struct loom_timeline *read_timeline(const char *path, struct loom_profile *profile)
{
    struct loom_error error;
    struct loom_timeline *timeline = loom_timeline_new(false);
    struct loom_replay *replay = loom_replay_open(path, &error);
    loom_timeline_keep_stacks(timeline, profile);
    while (loom_replay_read(replay, timeline, &error) > 0) {}
    loom_replay_free(replay);
    return timeline;
}

/* With an exporter, it names each process that has started MPI as its rank. */
static void read_marks(struct loom_mark_reader *reader, struct loom_exporter *exporter)
{
    struct loom_error error;
    for (bool has_more = true; has_more;) {
        struct loom_mark_batch found = {0};
        REQUIRE(loom_mark_reader_read(reader, &found, &error) == 0);
        LOOM_EACH(struct loom_process_regions, process, found.processes)
            if (exporter && process->mpi_size)
                loom_exporter_name_rank(exporter, process->header.pid, process->header.monotonic_ns,
                                        (unsigned)process->mpi_rank, true);
        has_more = found.has_more;
        loom_schema_clear(&loom_mark_batch_schema, &found);
    }
}

/* As python/profiler/_outputs/exports/source.py does it. */
static void export_folder(struct loom_exporter *exporter, const char *path, int rank,
                          struct loom_profile *profile, bool reads_marks)
{
    struct loom_error error;
    struct loom_timeline *timeline = read_timeline(path, profile);
    struct loom_mark_reader *ahead = loom_mark_reader_open(path, false, &error);
    struct loom_mark_reader *reader = loom_mark_reader_open(path, false, &error);
    loom_exporter_begin_folder(exporter, reader, timeline, rank);
    read_marks(ahead, exporter);
    if (profile)
        loom_exporter_take_stacks(exporter, profile, timeline, &error);
    if (reads_marks)
        read_marks(reader, NULL);
    loom_exporter_take_rows(exporter, timeline, &error);
    loom_exporter_end_folder(exporter, timeline, &error);
    loom_mark_reader_free(ahead);
    loom_mark_reader_free(reader);
    loom_timeline_free(timeline);
}

/* Returns whether the export was written. */
static bool export(struct input input)
{
    enum format format = take_number(&input, 1) % FORMATS;
    unsigned ranks = take_number(&input, 1) % 4;
    write_folder(input);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/run", scratch_folder());
    struct loom_timeline *timeline = read_timeline(path, NULL);
    const struct loom_facts *facts = loom_timeline_facts(timeline);
    bool is_of_stacks = format == FOLDED || format == PPROF;
    bool has_stacks = is_of_stacks || (format != CALL_TREES && facts->run.stacks.unwinding);
    struct loom_profile *profile = has_stacks ? loom_profile_new() : NULL;
    int fd = memfd_create("export", 0);
    struct loom_exporter *exporter = open_exporter(format, fd, facts->started.monotonic_ns);
    REQUIRE(exporter);

    loom_exporter_expect_ranks(exporter, ranks);
    /* The same folder twice stands for two ranks. */
    export_folder(exporter, path, ranks > 2 ? 0 : LOOM_NO_RANK, profile, !is_of_stacks);
    if (ranks > 2)
        export_folder(exporter, path, 1, profile, !is_of_stacks);
    struct loom_error error = {0};
    int status = loom_exporter_finish(exporter, &error);
    REQUIRE(status == -error.code && (status == 0 || error.message[0]));
    loom_exporter_free(exporter);
    loom_profile_free(profile);
    loom_timeline_free(timeline);
    close(fd);
    return status == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    export((struct input){data, size});
    return 0;
}

static void put_record(struct loom_bytes *out, unsigned kind, const void *payload, size_t size)
{
    put_number(out, kind, 1);
    put_number(out, size, 2);
    loom_bytes_append(out, payload, size);
}

static void put_files(struct loom_bytes *out, const char *folder, const char *names)
{
    char pattern[PATH_MAX];
    glob_t found;
    snprintf(pattern, sizeof pattern, "tests/recordings/first/%s/%s", folder, names);
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct loom_bytes file = {0};
        struct loom_reader reader = {0};
        struct loom_frame frame;
        read_file(&file, "%s", found.gl_pathv[i]);
        loom_reader_feed(&reader, file.data, file.size);
        if (strstr(names, LOOM_TAIL_SUFFIX))
            put_record(out, 0, file.data, 400);
        else
            while (loom_reader_next(&reader, &frame, &(struct loom_error){0}) > 0)
                put_record(out, frame.kind, frame.payload, frame.size);
        loom_reader_free(&reader);
        loom_bytes_free(&file);
    }
    globfree(&found);
}

void make_seeds(void)
{
    static const char *const folders[] = {"ranks.loom/launch-*/rank-0", "plain.loom", "saved.loom",
                                          "killed.loom", "noted.loom"};
    static const char *const names[] = {"s*.stream", "probe-*.stream", "probe-*.tail"};
    for (size_t i = 0; i < FORMATS * LOOM_COUNT(folders); i++) {
        struct loom_bytes input = {0};
        put_number(&input, i % FORMATS, 1);
        put_number(&input, i < FORMATS ? 2 : 0, 1);
        for (size_t j = 0; j < LOOM_COUNT(names); j++)
            put_files(&input, folders[i / FORMATS], names[j]);
        REQUIRE(input.size > 100 && export((struct input){input.data, input.size}));
        add_seed(&input);
    }
}
