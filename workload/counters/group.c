#include "workload/counters/group.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static struct perf_event_attr member_attr(const struct perf_event_attr *event,
                                          const struct perf_event_attr *options, bool leads)
{
    struct perf_event_attr attr = {
        .inherit = options->inherit,
        .use_clockid = options->use_clockid,
        .clockid = options->clockid,
    };
    if (leads)
        attr = *options;
    attr.type = event->type;
    attr.config = event->config;
    attr.config1 = event->config1 | options->config1;
    attr.config2 = event->config2;
    attr.bp_type = event->bp_type;
    attr.precise_ip = event->precise_ip;
    attr.read_format =
        PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return attr;
}

int loom_group_open(struct loom_group *group, const struct loom_member *members, size_t size,
                    const struct perf_event_attr *options, struct loom_site site)
{
    *group = (struct loom_group){
        .fds = calloc(size, sizeof *group->fds),
        .buffer = calloc(LOOM_READ_VALUES + size, sizeof *group->buffer),
    };
    if (!group->fds || !group->buffer)
        return -ENOMEM;
    for (; group->size < size; group->size++) {
        const struct loom_member *member = &members[group->size];
        struct perf_event_attr attr = member_attr(&member->source->attr, options, !group->size);
        site.leader = group->size ? group->fds[0] : -1;
        int fd = loom_event_open(member->event, &attr, site);
        if (fd < 0)
            return fd;
        group->fds[group->size] = fd;
    }
    return 0;
}

void loom_group_enable(const struct loom_group *group, bool enabled)
{
    ioctl(group->fds[0], enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void loom_group_close(struct loom_group *group)
{
    while (group->size)
        close(group->fds[--group->size]);
    free(group->fds);
    free(group->buffer);
    *group = (struct loom_group){0};
}
