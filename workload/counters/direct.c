/* The protocol is that of struct perf_event_mmap_page in <linux/perf_event.h>. */
#include "workload/counters/direct.h"

#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)

static inline uint64_t read_counter(uint32_t index)
{
    return __builtin_ia32_rdpmc((int)index);
}

static inline uint64_t read_cycles(const volatile struct perf_event_mmap_page *page)
{
    (void)page;
    return __builtin_ia32_rdtsc();
}

#else

#define READ_REGISTER(name, value) __asm__ volatile("mrs %0, " name : "=r"(value))
#define CASE(number)                                                                               \
    case number:                                                                                   \
        READ_REGISTER("pmevcntr" #number "_el0", value);                                           \
        break;
#define TEN_CASES(tens)                                                                            \
    CASE(tens##0)                                                                                  \
    CASE(tens##1)                                                                                  \
    CASE(tens##2)                                                                                  \
    CASE(tens##3)                                                                                  \
    CASE(tens##4) CASE(tens##5) CASE(tens##6) CASE(tens##7) CASE(tens##8) CASE(tens##9)

static inline uint64_t read_counter(uint32_t index)
{
    uint64_t value;
    switch (index) {
        TEN_CASES()
        TEN_CASES(1)
        TEN_CASES(2)
        CASE(30)
    case 31:
        READ_REGISTER("pmccntr_el0", value);
        break;
    default: /* pmicntr_el0, which older assemblers have no name for */
        READ_REGISTER("s3_3_c9_c4_0", value);
    }
    return value;
}

/* This timer may have fewer than 64 bits. Headers before Linux 5.9 have no names for that:
 * cap_user_time_short, and then time_cycles and time_mask, two words after time_zero. */
static inline uint64_t read_cycles(const volatile struct perf_event_mmap_page *page)
{
    uint64_t cycles;
    READ_REGISTER("cntvct_el0", cycles);
    if (!(page->capabilities & UINT64_C(1) << 5))
        return cycles;
    const volatile __u64 *words = (const volatile __u64 *)page +
                                  offsetof(struct perf_event_mmap_page, time_zero) / sizeof *words;
    uint64_t start = words[2];
    return start + ((cycles - start) & words[3]);
}

#endif

bool loom_may_read_directly(const struct loom_planned_group *planned)
{
    LOOM_EACH(struct loom_member, member, planned->members) {
        const struct loom_source *source = member->source;
        /* A thread that moves to another kind of core in mid-read would fault on a counter that is
         * not there. The register behind a top-down share holds percentages, and no count. */
        if (source->kind != LOOM_SOURCE_CORE || source->pmu || source->needs_slots)
            return false;
    }
    return !planned->cpus;
}

void loom_direct_open(struct loom_direct *direct, const struct loom_group *group)
{
    *direct = (struct loom_direct){0, calloc(group->size, sizeof(void *)), getpid()};
    if (!direct->pages)
        return;
    while (direct->count < group->size) {
        void *page =
            mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, group->fds[direct->count], 0);
        if (page == MAP_FAILED)
            break;
        direct->pages[direct->count++] = page;
    }
    if (direct->count < group->size)
        loom_direct_close(direct);
}

static inline uint64_t time_since_update(const volatile struct perf_event_mmap_page *page)
{
    if (!page->cap_user_time)
        return 0;
    uint64_t cycles = read_cycles(page);
    unsigned shift = page->time_shift;
    uint64_t low = cycles & ((UINT64_C(1) << shift) - 1);
    return page->time_offset + (cycles >> shift) * page->time_mult +
           (low * page->time_mult >> shift);
}

/* The register is narrower than 64 bits, and signed. */
static inline bool read_member(const volatile struct perf_event_mmap_page *page, uint64_t *value)
{
    uint32_t version;
    do {
        version = page->lock;
        uint32_t index = page->index;
        if (!index || !page->cap_user_rdpmc)
            return false;
        unsigned unused = 64U - page->pmc_width;
        *value = (uint64_t)page->offset +
                 (uint64_t)((int64_t)(read_counter(index - 1) << unused) >> unused);
    } while (page->lock != version);
    return true;
}

/* Only this CPU changes the pages, so the order of volatile accesses is all that is needed. */
bool loom_direct_read(const struct loom_direct *direct, struct loom_group *group)
{
    const volatile struct perf_event_mmap_page *leader = direct->pages[0];
    uint32_t version;
    do {
        version = leader->lock;
        for (size_t i = 0; i < direct->count; i++)
            if (!read_member(direct->pages[i], &group->buffer[LOOM_READ_VALUES + i]))
                return false;
        /* Without a clock the times are stale, which matters once groups take turns. */
        if (!leader->cap_user_time && leader->time_enabled != leader->time_running)
            return false;
        uint64_t since = time_since_update(leader);
        group->buffer[LOOM_READ_ENABLED] = leader->time_enabled + since;
        group->buffer[LOOM_READ_RUNNING] = leader->time_running + since;
    } while (leader->lock != version);
    return true;
}

void loom_direct_close(struct loom_direct *direct)
{
    for (size_t i = 0; i < direct->count && direct->owner == getpid(); i++)
        munmap((void *)direct->pages[i], (size_t)getpagesize());
    free((void *)direct->pages);
    *direct = (struct loom_direct){0};
}
