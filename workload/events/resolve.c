/* Splits a name into its prefix, event and modifiers, and offers it to each family in turn. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/events/spelling.h"

/* As in perf, h is the hypervisor and H the host. perf's P is left out, because UP and GP are unit
 * masks of Intel's. */
static bool apply_modifiers(struct loom_event *event, const char *letters)
{
    if (!*letters || letters[strspn(letters, "uUkKhHGp")])
        return false;
    unsigned modes = (strpbrk(letters, "uU") ? LOOM_MODE_USER : 0) |
                     (strpbrk(letters, "kK") ? LOOM_MODE_KERNEL : 0) |
                     (strchr(letters, 'h') ? LOOM_MODE_HYPERVISOR : 0);
    if (modes)
        loom_event_choose_modes(event, modes);
    event->host_only |= strchr(letters, 'H') != NULL;
    event->guest_only |= strchr(letters, 'G') != NULL;
    for (; *letters; letters++)
        event->precision += *letters == 'p';
    return true;
}

static void take_modifiers(struct loom_event *event, char *name)
{
    for (char *colon; (colon = strrchr(name, ':')) && apply_modifiers(event, colon + 1);)
        *colon = '\0';
    char *slash = strrchr(name, '/');
    if (slash && slash != strchr(name, '/') && apply_modifiers(event, slash + 1))
        slash[1] = '\0';
}

static int unknown(struct loom_lookup *lookup, const char *name)
{
    if (strpbrk(name, ",{}"))
        return loom_lookup_invalid(lookup, "it is a list. Give each event as a string of its own, "
                                           "and each group as a list of them.");
    if (strpbrk(name, "*?"))
        return loom_lookup_invalid(lookup,
                                   "it is a pattern. Name each event; `perfloom list '%s'` "
                                   "shows those that match.",
                                   name);
    char nearest[512];
    loom_suggest(lookup->machine, name, nearest, sizeof nearest);
    bool may_be_tracepoint = strchr(name, ':') && loom_machine_tracefs(lookup->machine) < 0;
    return loom_fail(
        lookup->error, LOOM_FAULT_UNKNOWN_EVENT, ENOENT,
        "Unknown event '%s'.%s%s%s%s `perfloom list` shows the events of this machine.",
        lookup->event->name, nearest[0] ? " The nearest names are: " : "", nearest,
        nearest[0] ? "." : "",
        may_be_tracepoint ? " If it is a tracepoint, run as root: this user can't read "
                            "tracefs."
                          : "");
}

static void check_modes(struct loom_event *event)
{
    if (!event->modes_chosen)
        return;
    if (event->needs_kernel && !(event->modes & LOOM_MODE_KERNEL))
        loom_event_refuse(event, "it happens in kernel mode, so with :u it would always read 0. "
                                 "Leave the modifier out.");
    if (event->ignores_modes)
        snprintf(event->note, sizeof event->note,
                 "the kernel's clocks run in user and kernel mode alike, whatever the modifier");
}

int loom_event_resolve(struct loom_event *event, struct loom_machine *machine, const char *name,
                       struct loom_error *error)
{
    return loom_event_resolve_in(event, machine, name, LOOM_SCOPE_THREADS, error);
}

int loom_event_resolve_in(struct loom_event *event, struct loom_machine *machine, const char *name,
                          enum loom_scope scope, struct loom_error *error)
{
    *event = (struct loom_event){
        .modes = LOOM_MODE_ALL, .machine_wide = scope == LOOM_SCOPE_MACHINE, .cpu = -1};
    if (strlen(name) > LOOM_MAX_NAME)
        return loom_fail(error, LOOM_FAULT_ARGUMENT, ENAMETOOLONG,
                         "The event name '%.40s...' is longer than the limit of %d bytes.", name,
                         LOOM_MAX_NAME);
    char copy[LOOM_MAX_NAME + 1];
    snprintf(event->name, sizeof event->name, "%s", name);
    snprintf(copy, sizeof copy, "%s", name);

    char *bare = loom_trim(copy);
    if (loom_after_prefix(bare, "SYSTEMWIDE:")) {
        event->machine_wide = true;
        bare = loom_trim(strchr(bare, ':') + 1);
    }
    event->on_cpus = event->machine_wide || scope == LOOM_SCOPE_CGROUP;
    take_modifiers(event, bare);

    struct loom_lookup lookup = {machine, event, error, 1};
    if (event->precision > LOOM_MAX_PRECISION)
        return loom_lookup_invalid(&lookup, "the highest precision is :ppp.");
    int status = *bare ? loom_lookup_papi(&lookup, bare) : 0;
    if (status == 0 && *bare)
        status = loom_lookup_native(&lookup, bare);
    if (status == 0)
        return unknown(&lookup, bare);
    check_modes(event);
    return status < 0 ? status : 0;
}
