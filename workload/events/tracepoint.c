/* SUBSYSTEM:NAME counts the hits of a kernel tracepoint. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/text.h"
#include "workload/events/spelling.h"

/* Where tracefs can't be read, these tell a tracepoint from a misspelt EVENT:MASK. */
static const char *const COMMON_SUBSYSTEMS[] = {
    "block", "compaction", "exceptions", "ext4",      "filemap", "huge_memory", "io_uring",
    "ipi",   "irq",        "kmem",       "kvm",       "lock",    "migrate",     "mmap",
    "net",   "power",      "probe",      "rcu",       "sched",   "signal",      "raw_syscalls",
    "skb",   "sock",       "syscalls",   "task",      "tcp",     "timer",       "tlb",
    "udp",   "vmscan",     "workqueue",  "writeback", "xfs",
};

/* Replaces `name` with its spelling in `folder`. */
static bool find_in(int events, const char *folder, char *name)
{
    struct loom_list names = {0};
    bool found = false;
    loom_read_folder(events, &names, "%s", folder);
    LOOM_EACH(char *, known, names) {
        if (!found && strcasecmp(*known, name) == 0) {
            memcpy(name, *known, strlen(name));
            found = true;
        }
    }
    loom_strings_free(&names);
    return found;
}

static bool is_common(const char *subsystem)
{
    for (size_t i = 0; i < LOOM_COUNT(COMMON_SUBSYSTEMS); i++)
        if (strcasecmp(subsystem, COMMON_SUBSYSTEMS[i]) == 0)
            return true;
    return false;
}

static int refuse_without_tracefs(struct loom_event *event, int code)
{
    if (code == EACCES && geteuid() == 0)
        loom_event_refuse(event, "tracepoints are looked up in tracefs, which the root of this "
                                 "container or namespace may not read. Run on the host.");
    else if (code == EACCES)
        loom_event_refuse(event,
                          "tracepoints are looked up in tracefs, which this user may not read. "
                          "Run as root, or open it to your group: `sudo mount -o remount,"
                          "gid=$(id -g),mode=750 /sys/kernel/tracing`.");
    else
        loom_event_refuse(event,
                          "tracepoints are looked up in tracefs, which is not mounted. Run as "
                          "root outside a container, or mount it for your group: `sudo mount -t "
                          "tracefs -o gid=$(id -g),mode=750 nodev /sys/kernel/tracing`.");
    return 1;
}

/* A hit is charged to user mode only for a system call, or for a probe in a program. */
static bool fires_in_user_mode(int events, const char *subsystem, const char *point)
{
    if (strcmp(subsystem, "syscalls") == 0)
        return true;
    char probes[16384];
    char entry[LOOM_MAX_NAME + 4];
    loom_read_text(events, probes, sizeof probes, "../uprobe_events");
    snprintf(entry, sizeof entry, ":%s/%s ", subsystem, point);
    return strstr(probes, entry) != NULL;
}

int loom_lookup_tracepoint(struct loom_lookup *lookup, const char *name)
{
    char copy[LOOM_MAX_NAME + 1];
    snprintf(copy, sizeof copy, "%s", name);
    char *point = copy;
    char *subsystem = strsep(&point, ":");
    if (!point || strchr(point, ':'))
        return 0;
    int events = loom_machine_tracefs(lookup->machine);
    if (events < 0)
        return is_common(subsystem) ? refuse_without_tracefs(lookup->event, -events) : 0;
    if (!find_in(events, ".", subsystem) || !find_in(events, subsystem, point))
        return 0;

    char text[32];
    uint64_t id;
    int status = loom_read_text(events, text, sizeof text, "%s/%s/id", subsystem, point);
    if (status == -EACCES)
        return refuse_without_tracefs(lookup->event, EACCES);
    if (!loom_parse_number(text, &id))
        return 0;
    lookup->event->needs_kernel = !fires_in_user_mode(events, subsystem, point);
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = id};
    return loom_lookup_place(lookup, &attr, NULL);
}

static void visit_subsystem(int events, const char *subsystem, const struct loom_visitor *visitor)
{
    struct loom_list points = {0};
    loom_read_folder(events, &points, "%s", subsystem);
    LOOM_EACH(char *, point, points) {
        if (strcmp(*point, "enable") == 0 || strcmp(*point, "filter") == 0)
            continue;
        char name[2 * LOOM_MAX_NAME + 2];
        snprintf(name, sizeof name, "%s:%s", subsystem, *point);
        visitor->visit(visitor->context,
                       &(struct loom_name){name, "tracepoint", "Kernel tracepoint"});
    }
    loom_strings_free(&points);
}

void loom_visit_tracepoints(struct loom_machine *machine, const struct loom_visitor *visitor)
{
    struct loom_list subsystems = {0};
    int events = loom_machine_tracefs(machine);
    if (events >= 0)
        loom_read_folder(events, &subsystems, ".");
    /* The entries under ftrace describe its own records, and can't be counted. */
    LOOM_EACH(char *, subsystem, subsystems)
        if (strcmp(*subsystem, "ftrace") != 0)
            visit_subsystem(events, *subsystem, visitor);
    loom_strings_free(&subsystems);
}
