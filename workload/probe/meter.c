#include "workload/probe/meter.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "workload/base/files.h"
#include "workload/base/process.h"
#include "workload/probe/aside.h"
#include "workload/probe/spare.h"
#include "workload/record/rows.h"
#include "workload/selection/threads.h"

/* How long to go on reading while threads that start or end keep the kernel from answering. */
#define PATIENCE (2 * LOOM_SECOND)

/* Between two tries to open the counters again. */
#define RETRY_INTERVAL (10 * LOOM_MILLISECOND)

/* 0 if it is no counter. */
static uint64_t id_of(int fd)
{
    uint64_t id = 0;
    return ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0 ? id : 0;
}

/* The program may have closed our descriptors. Their numbers may then have gone to its own files,
 * or to another thread's counters. */
static bool is_ours(const struct loom_meter *meter, size_t index, int fd)
{
    return index >= meter->ids.count || id_of(fd) == *LOOM_AT(uint64_t, meter->ids, index);
}

/* A program closes all or none, so the first descriptor that will be read speaks for the rest. */
static bool has_descriptors(const struct loom_meter *meter, bool is_own)
{
    size_t index = 0;
    LOOM_EACH(struct loom_replica, replica, meter->counters.replicas) {
        if (!is_own || !replica->direct.count)
            return is_ours(meter, index, replica->group.fds[0]);
        index += replica->group.size;
    }
    return true;
}

int loom_meter_hide(struct loom_meter *meter, struct loom_error *error)
{
    LOOM_EACH(struct loom_replica, replica, meter->counters.replicas) {
        struct loom_group *group = &replica->group;
        for (size_t i = 0; i < group->size; i++) {
            int status = loom_move_high(&group->fds[i]);
            if (status < 0)
                return loom_fail_system(error, -status, "open the events");
            uint64_t *id = loom_list_add(&meter->ids, sizeof *id);
            if (!id)
                return loom_fail_memory(error);
            *id = id_of(group->fds[i]);
        }
    }
    return 0;
}

bool loom_meter_start(struct loom_meter *meter, const struct loom_counters *model)
{
    meter->model = model;
    meter->width = model->width;
    meter->reading = calloc(3 * meter->width + 1, sizeof *meter->reading);
    meter->scratch = meter->reading ? meter->reading + meter->width : NULL;
    meter->is_broken = meter->width && !meter->counters.replicas.count;
    meter->time = loom_now();
    return meter->reading != NULL;
}

void loom_meter_enable(struct loom_meter *meter)
{
    meter->is_enabled = true;
    if (has_descriptors(meter, false))
        loom_counters_start(&meter->counters);
}

static void add_base(struct loom_meter *meter)
{
    for (size_t i = 0; meter->base && i < meter->width; i++)
        meter->scratch[i] += meter->base[i];
}

int loom_meter_fetch_with_care(struct loom_meter *meter, bool is_own)
{
    if (!has_descriptors(meter, is_own))
        return -EBADF;
    if (is_own)
        return loom_counters_fetch(&meter->counters, true);
    for (uint64_t give_up = 0;; sched_yield()) {
        int status = loom_counters_read(&meter->counters, meter->scratch);
        add_base(meter);
        if (status == 0 &&
            loom_reading_went_back(&meter->model->plan, meter->scratch, meter->reading))
            status = -ECHILD;
        if (status != -ECHILD)
            return status;
        give_up = give_up ? give_up : loom_now() + PATIENCE;
        if (loom_now() > give_up)
            return status;
    }
}

static void add_waiting(struct loom_meter *meter, uint64_t time)
{
    uint64_t *fields = meter->reading;
    LOOM_EACH(struct loom_planned_group, group, meter->model->plan) {
        fields[LOOM_GROUP_ENABLED] += time;
        fields[LOOM_GROUP_WAITING] += time;
        fields += LOOM_GROUP_VALUES + group->members.count;
    }
}

void loom_meter_take(struct loom_meter *meter, bool is_own, uint64_t now)
{
    if (is_own) {
        loom_counters_sum(&meter->counters, meter->scratch);
        add_base(meter);
    }
    if (meter->is_broken)
        add_waiting(meter, now - meter->time);
    else
        /* The times of a direct read may be a little ahead of the kernel's. */
        for (size_t i = 0; i < meter->width; i++)
            if (meter->scratch[i] > meter->reading[i])
                meter->reading[i] = meter->scratch[i];
    meter->time = now;
}

void loom_meter_drop_counters(struct loom_meter *meter)
{
    struct loom_counters dropped = {.replicas = meter->counters.replicas};
    size_t index = 0;
    LOOM_EACH(struct loom_replica, replica, dropped.replicas)
        for (size_t i = 0; i < replica->group.size; i++)
            if (!is_ours(meter, index++, replica->group.fds[i]))
                replica->group.fds[i] = -1;
    loom_list_free(&meter->ids);
    loom_counters_close(&dropped);
    meter->counters.replicas = dropped.replicas;
}

static bool is_of_process(const struct loom_meter *meter)
{
    return meter->model == &meter->counters;
}

/* A thread that starts meanwhile may have inherited the counters or not, so that try fails. */
static bool open_again(struct loom_meter *meter)
{
    int tid = (int)syscall(SYS_gettid);
    struct loom_list threads = {0};
    struct loom_subject subject = {.threads = {&tid, 1}, .heirs = LOOM_HEIRS_NONE, .cgroup = -1};
    if (is_of_process(meter)) {
        if (!loom_read_threads(getpid(), &threads) || !threads.count)
            return false;
        subject.threads = threads;
        subject.heirs = loom_can_leave_out_children() ? LOOM_HEIRS_THREADS : LOOM_HEIRS_ALL;
    }
    struct loom_error error;
    struct loom_counters fresh = {0};
    int status = loom_counters_copy(&fresh, meter->model, &subject, &error);
    meter->counters.replicas = fresh.replicas;
    meter->counters.width = meter->width;
    bool is_open = status == 0 && loom_meter_hide(meter, &error) == 0 &&
                   !(threads.count && loom_has_new_threads(getpid(), &threads));
    loom_list_free(&threads);
    return is_open;
}

static void mend(void *argument)
{
    struct loom_meter *meter = argument;
    loom_meter_drop_counters(meter);
    if (!loom_has_descriptors())
        return;
    if (!open_again(meter)) {
        loom_meter_drop_counters(meter);
        meter->retry_at = loom_now() + RETRY_INTERVAL;
        return;
    }
    meter->base = memcpy(meter->scratch + meter->width, meter->reading,
                         meter->width * sizeof *meter->reading);
    meter->is_broken = false;
    loom_counters_start(&meter->counters);
}

bool loom_meter_mend(struct loom_meter *meter, bool is_own)
{
    if ((is_own || is_of_process(meter)) && meter->time >= meter->retry_at)
        loom_aside(mend, meter);
    return !meter->is_broken;
}

void loom_meter_close(struct loom_meter *meter)
{
    loom_meter_drop_counters(meter);
    loom_counters_close(&meter->counters);
    free(meter->reading);
    *meter = (struct loom_meter){0};
}
