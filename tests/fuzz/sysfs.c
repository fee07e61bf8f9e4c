/* What sysfs and tracefs say of PMUs and events. An input is a byte for the scope, then the texts
 * of an event's name and of each file below, with a NUL after each. An empty one is absent. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "workload/events/event.h"

#define DEVICES "bus/event_source/devices/"

static const struct {
    const char *path;
    const char *example;
} FILES[] = {
    {DEVICES "armv8_pmuv3/type", "8"},
    {DEVICES "armv8_pmuv3/cpus", "0-1"},
    {DEVICES "armv8_pmuv3/format/event", "config:0-15"},
    {DEVICES "armv8_pmuv3/events/l1d_cache", "event=0x0004"},
    {DEVICES "cpu_atom/type", "9"},
    {DEVICES "cpu_atom/cpus", "2,3"},
    {DEVICES "uncore_imc_0/type", "10"},
    {DEVICES "uncore_imc_0/cpumask", "0,2"},
    {DEVICES "uncore_imc_0/format/event", "config:0-7,32-35"},
    {DEVICES "uncore_imc_0/format/mask", "config1:8"},
    {DEVICES "uncore_imc_0/events/reads", "event=0x104,mask,config2=?"},
    {DEVICES "uncore_imc_0/events/reads.scale", "6.1e-5"},
    {DEVICES "uncore_imc_0/events/reads.unit", "MiB"},
    {"devices/system/cpu/online", "0-3"},
    {"kernel/tracing/events/sched/tick/id", "301"},
};

/* The nearest names take most of the time, and names.c covers them. */
void __wrap_loom_suggest(struct loom_machine *machine, const char *name, char *text, size_t size)
{
    REQUIRE(machine && name && size);
    text[0] = '\0';
}

/* Only what has changed is written again. */
static void write_files(struct input *input)
{
    static char *written[LOOM_COUNT(FILES)];
    for (size_t i = 0; i < LOOM_COUNT(FILES); i++) {
        char *text = take_text(input);
        if (!written[i] || strcmp(text, written[i]) != 0) {
            write_file(FILES[i].path, text, strlen(text));
            if (!text[0])
                remove_files(FILES[i].path);
        }
        free(written[i]);
        written[i] = text;
    }
}

/* Returns whether the event can be counted. */
static bool resolve(struct input input)
{
    enum loom_scope scope = take_number(&input, 1) % (LOOM_SCOPE_MACHINE + 1);
    char *name = take_text(&input);
    write_files(&input);
    struct loom_machine machine;
    struct loom_event event;
    struct loom_error error = {0};
    loom_machine_init(&machine, scratch_folder());
    int status = loom_event_resolve_in(&event, &machine, name, scope, &error);
    bool is_usable = status >= 0 && loom_event_is_usable(&event);
    REQUIRE(status >= 0 || (error.code && error.message[0]));
    REQUIRE(!is_usable || event.sources.count > 0);
    loom_event_free(&event);
    loom_machine_free(&machine);
    free(name);
    return is_usable;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    resolve((struct input){data, size});
    return 0;
}

void make_seeds(void)
{
    static const char *const names[] = {"imc/reads,config2=1/",
                                        "uncore_imc_0/event=0x1ff,mask=0/",
                                        "l1d_cache",
                                        "armv8_pmuv3/cycles/p",
                                        "armv8_pmuv3/r4/u",
                                        "cycles",
                                        "sched:tick"};
    for (size_t i = 0; i < LOOM_COUNT(names); i++) {
        struct loom_bytes input = {0};
        put_number(&input, LOOM_SCOPE_MACHINE, 1);
        loom_bytes_append(&input, names[i], strlen(names[i]) + 1);
        for (size_t j = 0; j < LOOM_COUNT(FILES); j++)
            loom_bytes_append(&input, FILES[j].example, strlen(FILES[j].example) + 1);
        REQUIRE(resolve((struct input){input.data, input.size}));
        add_seed(&input);
    }
}
