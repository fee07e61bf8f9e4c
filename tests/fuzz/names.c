/* The resolution of event names. An input is a byte for the scope, and the name. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "workload/events/event.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct loom_machine machine;
    static bool has_machine;
    if (!has_machine)
        loom_machine_init(&machine, "/sys");
    has_machine = true;
    if (size == 0)
        return 0;

    char *name = strndup((const char *)data + 1, size - 1);
    struct loom_event event;
    struct loom_error error = {0};
    enum loom_scope scope = data[0] % (LOOM_SCOPE_MACHINE + 1);
    if (loom_event_resolve_in(&event, &machine, name, scope, &error) < 0)
        REQUIRE(error.code && error.message[0]);
    else
        REQUIRE(event.sources.count > 0 || !loom_event_is_usable(&event));
    loom_event_free(&event);
    free(name);
    return 0;
}

void make_seeds(void)
{
    static const char *const names[] = {
        "task-clock",
        "cycles:uk",
        "L1-dcache-load-misses",
        "r1a8",
        "PAPI_TOT_INS",
        "perf::PERF_COUNT_SW_PAGE_FAULTS:u=1",
        "mem:0x1000/8:rw",
        "sched:sched_switch",
        "msr/tsc/",
        "software/config=2,name=faults/u",
        "cpu/event=0x3c,umask=1/k",
    };
    for (size_t i = 0; i < LOOM_COUNT(names); i++) {
        struct loom_bytes input = {0};
        loom_bytes_append(&input, &(uint8_t){(uint8_t)i}, 1);
        loom_bytes_append(&input, names[i], strlen(names[i]));
        add_seed(&input);
    }
}
