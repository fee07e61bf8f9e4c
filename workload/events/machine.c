#include "workload/events/machine.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/text.h"

#define DEVICES "%s/bus/event_source/devices"
#define LONGEST_FILE 4096

/* Arm's common events are 0 to 0x3f and 0x4000 up. Every supported kernel has names for them up to
 * 0x30, but for two; one that shows the PMU's slots has names for these ranges in full. */
#define ARM_LAST_ALWAYS_NAMED 0x30
#define ARM_CHAIN 0x1e
#define ARM_EXTENDED 0x4000
#define ARM_LAST_EXTENDED 0x4006

/* Intel's top-down shares are event 0 with the unit masks 0x80 to 0x8f. */
#define TOP_DOWN_MASK 0xf0ff
#define TOP_DOWN_CODE 0x8000

void loom_machine_init(struct loom_machine *machine, const char *sysfs)
{
    *machine = (struct loom_machine){.sysfs = sysfs};
}

void loom_machine_free(struct loom_machine *machine)
{
    LOOM_EACH(struct loom_pmu, pmu, machine->pmus) {
        free(pmu->name);
        free(pmu->cpus);
    }
    loom_list_free(&machine->pmus);
    free(machine->online_cpus);
    if (machine->tracefs > 0)
        close(machine->tracefs);
    loom_machine_init(machine, machine->sysfs);
}

int loom_pmu_read(const struct loom_machine *machine, const struct loom_pmu *pmu,
                  const char *folder, const char *name, const char *suffix, char *text, size_t size)
{
    return loom_read_text(AT_FDCWD, text, size, DEVICES "/%s/%s/%s%s", machine->sysfs, pmu->name,
                          folder, name, suffix);
}

void loom_pmu_list(const struct loom_machine *machine, const struct loom_pmu *pmu,
                   const char *folder, struct loom_list *names)
{
    struct loom_list all = {0};
    loom_read_folder(AT_FDCWD, &all, DEVICES "/%s/%s", machine->sysfs, pmu->name, folder);
    LOOM_EACH(char *, name, all) {
        const char *dot = strrchr(*name, '.');
        if (!dot || !strstr(".scale .unit .per-pkg .snapshot", dot))
            loom_strings_add(names, *name, strlen(*name));
    }
    loom_strings_free(&all);
}

/* Drivers tell boxes apart by a number (uncore_imc_0, imx8_ddr0) or by an address in hexadecimal
 * (arm_dmc620_10008c). The df of amd_df is neither, and nor is the a53 of a core. */
static size_t length_without_box(const struct loom_pmu *pmu)
{
    const char *name = pmu->name;
    const char *last = strrchr(name, '_');
    const char *digits = pmu->is_core ? "0123456789" : "0123456789abcdef";
    if (last && !last[1 + strspn(last + 1, digits)] && strpbrk(last, "0123456789"))
        return (size_t)(last - name);
    size_t length = strlen(name);
    while (!pmu->is_core && length && isdigit((unsigned char)name[length - 1]))
        length--;
    return length;
}

static void name_family(struct loom_pmu *pmu)
{
    if (!loom_after_prefix(pmu->name, "hisi_")) {
        snprintf(pmu->family, sizeof pmu->family, "%.*s", (int)length_without_box(pmu), pmu->name);
        return;
    }
    /* HiSilicon numbers each word: hisi_sccl3_l3c7 is box 7 of die 3. */
    for (const char *word = pmu->name; *word; word += *word == '_') {
        size_t whole = strcspn(word, "_");
        size_t length = whole;
        while (length && isdigit((unsigned char)word[length - 1]))
            length--;
        if (length)
            loom_append(pmu->family, sizeof pmu->family, "%s%.*s", pmu->family[0] ? "_" : "",
                        (int)length, word);
        word += whole;
    }
}

/* Takes over `*name` if it is a PMU. */
static void read_pmu(struct loom_machine *machine, char **name)
{
    struct loom_pmu pmu = {.name = *name};
    char text[LONGEST_FILE];
    uint64_t type;
    loom_pmu_read(machine, &pmu, ".", "type", "", text, sizeof text);
    if (!loom_parse_number(text, &type))
        return;
    pmu.type = (uint32_t)type;
    pmu.is_core = loom_pmu_read(machine, &pmu, ".", "cpus", "", text, sizeof text) == 0;
    /* A kind of core whose CPUs are all offline runs nothing. */
    if (pmu.is_core && !text[0])
        return;
    pmu.is_core |= strcmp(pmu.name, "cpu") == 0;
    if (!pmu.is_core)
        loom_pmu_read(machine, &pmu, ".", "cpumask", "", text, sizeof text);
    name_family(&pmu);

    struct loom_pmu *slot = loom_list_add(&machine->pmus, sizeof *slot);
    if (slot) {
        pmu.cpus = text[0] ? strdup(text) : NULL;
        *slot = pmu;
        *name = NULL;
        machine->core_count += pmu.is_core;
    }
}

const struct loom_list *loom_machine_pmus(struct loom_machine *machine)
{
    if (!machine->has_read_pmus) {
        struct loom_list names = {0};
        loom_read_folder(AT_FDCWD, &names, DEVICES, machine->sysfs);
        LOOM_EACH(char *, name, names)
            read_pmu(machine, name);
        loom_strings_free(&names);
        machine->has_read_pmus = true;
    }
    return &machine->pmus;
}

size_t loom_machine_core_count(struct loom_machine *machine)
{
    loom_machine_pmus(machine);
    return machine->core_count;
}

const struct loom_pmu *loom_machine_pmu_of_type(struct loom_machine *machine, uint32_t type)
{
    loom_machine_pmus(machine);
    LOOM_EACH(struct loom_pmu, pmu, machine->pmus)
        if (pmu->type == type)
            return pmu;
    return NULL;
}

bool loom_machine_has_pmu(struct loom_machine *machine, const char *prefix)
{
    loom_machine_pmus(machine);
    LOOM_EACH(struct loom_pmu, pmu, machine->pmus)
        if (loom_after_prefix(pmu->name, prefix))
            return true;
    return false;
}

const char *loom_machine_online_cpus(struct loom_machine *machine)
{
    char text[LONGEST_FILE];
    if (!machine->online_cpus &&
        loom_read_text(AT_FDCWD, text, sizeof text, "%s/devices/system/cpu/online",
                       machine->sysfs) == 0)
        machine->online_cpus = strdup(text);
    return machine->online_cpus;
}

static void read_arm_codes(const struct loom_machine *machine, struct loom_pmu *pmu)
{
    struct loom_list names = {0};
    loom_pmu_list(machine, pmu, "events", &names);
    LOOM_EACH(char *, name, names) {
        char text[32];
        uint64_t code;
        loom_pmu_read(machine, pmu, "events", *name, "", text, sizeof text);
        const char *number = loom_after_prefix(text, "event=");
        if (number && loom_parse_number(number, &code) && (code & ~(uint64_t)ARM_EXTENDED) < 64)
            pmu->arm_codes[code >= ARM_EXTENDED] |= UINT64_C(1) << code % 64;
    }
    loom_strings_free(&names);
}

/* An Arm PMU opens any code, and reads 0 for one that it lacks. But of the architecture's common
 * events, the kernel lists just those that the PMU says it has. */
bool loom_machine_lacks_code(struct loom_machine *machine, const struct loom_pmu *core,
                             uint64_t code)
{
    if (code == 0 || code == ARM_CHAIN || (code >= 64 && code < ARM_EXTENDED) ||
        code > ARM_LAST_EXTENDED)
        return false;
    loom_machine_pmus(machine);
    LOOM_EACH(struct loom_pmu, pmu, machine->pmus) {
        char slots[16];
        if (!pmu->is_core || (core && pmu != core) || !loom_after_prefix(pmu->name, "armv"))
            continue;
        if (code > ARM_LAST_ALWAYS_NAMED &&
            loom_pmu_read(machine, pmu, "caps", "slots", "", slots, sizeof slots) < 0)
            return false;
        if (!pmu->arm_codes[0])
            read_arm_codes(machine, pmu);
        return pmu->arm_codes[0] && !(pmu->arm_codes[code >= ARM_EXTENDED] >> code % 64 & 1);
    }
    return false;
}

bool loom_machine_needs_slots(struct loom_machine *machine, const struct loom_pmu *core,
                              uint64_t code)
{
    if ((code & TOP_DOWN_MASK) != TOP_DOWN_CODE)
        return false;
    char terms[64];
    core = core ? core : loom_machine_pmu_of_type(machine, PERF_TYPE_RAW);
    return core && loom_pmu_read(machine, core, "events", "slots", "", terms, sizeof terms) == 0;
}

/* Mounts tracefs nowhere: only the descriptor leads to it, and it goes when that is closed. */
static int open_detached_tracefs(void)
{
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    int root = -1;
    if (context >= 0 && syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    int events = root >= 0 ? openat(root, "events", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    loom_close(&root);
    loom_close(&context);
    return events;
}

static int open_tracefs(const char *sysfs)
{
    static const char *const places[] = {"kernel/tracing/events", "kernel/debug/tracing/events"};
    int root = open(sysfs, O_PATH | O_CLOEXEC);
    int events = -1;
    int refusal = ENOENT;
    for (size_t i = 0; i < LOOM_COUNT(places) && events < 0; i++) {
        events = openat(root, places[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (events < 0 && errno == EACCES)
            refusal = EACCES;
    }
    loom_close(&root);
    if (events < 0)
        events = open_detached_tracefs();
    if (events < 0)
        return -refusal;
    /* Descriptor 0 would read as "not tried". */
    int moved = fcntl(events, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(events);
    return moved < 0 ? -EMFILE : moved;
}

int loom_machine_tracefs(struct loom_machine *machine)
{
    if (machine->tracefs == 0)
        machine->tracefs = open_tracefs(machine->sysfs);
    return machine->tracefs;
}
