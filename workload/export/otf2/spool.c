#include "workload/export/otf2/spool.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

struct run {
    uint64_t first;
    uint64_t end;
};

static int create(struct loom_spool *spool)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/spool", spool->folder) >= PATH_MAX)
        return -ENAMETOOLONG;
    spool->file = fopen(path, "w+xe");
    return spool->file && unlink(path) == 0 ? 0 : -errno;
}

int loom_spool_add(struct loom_spool *spool, struct loom_list *runs,
                   const struct loom_otf2_event *event)
{
    int status = spool->file ? 0 : create(spool);
    if (status < 0)
        return status;
    struct run *run = runs->count ? LOOM_AT(struct run, *runs, runs->count - 1) : NULL;
    if (!run || run->end != spool->count) {
        run = loom_list_add(runs, sizeof *run);
        if (!run)
            return -ENOMEM;
        run->first = spool->count;
    }
    run->end = ++spool->count;
    return fwrite_unlocked(event, sizeof *event, 1, spool->file) == 1 ? 0 : -errno;
}

int loom_spool_replay(struct loom_spool *spool, const struct loom_list *runs,
                      loom_event_taker *take, void *context)
{
    struct loom_otf2_event events[512];
    if (runs->count && fflush(spool->file) != 0)
        return -errno;
    LOOM_EACH(struct run, run, *runs) {
        for (uint64_t at = run->first; at < run->end;) {
            size_t count = run->end - at < LOOM_COUNT(events) ? run->end - at : LOOM_COUNT(events);
            ssize_t size = pread(fileno(spool->file), events, count * sizeof *events,
                                 (off_t)(at * sizeof *events));
            if (size < (ssize_t)sizeof *events)
                return size < 0 ? -errno : -EIO;
            for (size_t i = 0; i < (size_t)size / sizeof *events; i++, at++)
                take(context, &events[i]);
        }
    }
    return 0;
}

void loom_spool_clear(struct loom_spool *spool)
{
    if (spool->file)
        fclose(spool->file);
    spool->file = NULL;
    spool->count = 0;
}
