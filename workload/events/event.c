#include "workload/events/event.h"

#include <stdarg.h>
#include <stdio.h>

void loom_event_free(struct loom_event *event)
{
    loom_list_free(&event->sources);
}

void loom_event_choose_modes(struct loom_event *event, unsigned modes)
{
    event->modes = modes | (event->modes_chosen ? event->modes : 0);
    event->modes_chosen = true;
}

void loom_event_refuse(struct loom_event *event, const char *format, ...)
{
    if (!loom_event_is_usable(event))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(event->reason, sizeof event->reason, format, arguments);
    va_end(arguments);
}

void loom_event_refuse_without_pmu(struct loom_event *event)
{
    loom_event_refuse(event, "this machine has no hardware PMU, as is usual in a virtual machine. "
                             "Turn on the hypervisor's virtual PMU, or use a bare-metal host. "
                             "Software events such as task-clock work here.");
}
