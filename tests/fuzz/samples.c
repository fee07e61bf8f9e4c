/* From the kernel's rings to the frames of each stack. An input is a byte of modes, and then
 * records: a byte that chooses the ring, the type and the thread, a byte of size in words, and what
 * follows the ids. The kernel is trusted for the size of a record, and for the NUL after a text. */
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/images.h"
#include "workload/stacks/collector.h"
#include "workload/stacks/expression.h"
#include "workload/stacks/rings.h"

/* Above any pid_max, so that no real process is looked at. */
#define FIRST_PID (1 << 23)

#define SPECIMEN "build/fuzz/specimens/5.so"
#define RING_BYTES 4096
#define RINGS 2
#define LONGEST_RECORD 300 /* words */

enum mode { FRAME_POINTERS = 1, PERIOD = 2 };
enum type { SAMPLE, MMAP2, COMM, EXEC, FORK, EXIT, LOST, THROTTLE };

static struct {
    size_t samples;
    size_t deepest;
} seen;

static char specimen[4096];
static uint64_t inode;
static dev_t device;

void __wrap_loom_symbolizer_add(struct loom_symbolizer *symbolizer,
                                const struct loom_sample *sample,
                                const struct loom_target_thread *thread,
                                const struct loom_stack_walk *walk, enum loom_stack_end stack_end)
{
    REQUIRE(!symbolizer && stack_end <= LOOM_STACK_END_OF_CHAIN);
    REQUIRE(thread->tid == sample->tid && thread->process->pid == sample->pid);
    REQUIRE(walk->count >= 1 && walk->count <= LOOM_MAX_STACK_DEPTH);
    for (size_t i = 0; i < walk->count; i++)
        REQUIRE(walk->code_addresses[i]->code <= LOOM_CODE_PYTHON);
    seen.samples++;
    seen.deepest = walk->count > seen.deepest ? walk->count : seen.deepest;
}

void __wrap_loom_symbolizer_settle(struct loom_symbolizer *symbolizer,
                                   struct loom_code_address *unnamed,
                                   struct loom_code_address *named)
{
    (void)symbolizer, (void)named;
    free(unnamed);
}

void __wrap_loom_symbolizer_note(struct loom_symbolizer *symbolizer, const char *text)
{
    REQUIRE(!symbolizer && text[0]);
}

/* In place of the map of a JIT compiler, which would have to lie in /tmp. */
struct loom_code_address *__real_loom_jit_code_at(struct loom_jit_shared *jit_shared,
                                                  struct loom_jit_code *jit, uint64_t address);
struct loom_code_address *__wrap_loom_jit_code_at(struct loom_jit_shared *jit_shared,
                                                  struct loom_jit_code *jit, uint64_t address)
{
    static struct loom_code_address trampoline = {LOOM_CODE_PYTHON};
    return address & 0x10 ? &trampoline : __real_loom_jit_code_at(jit_shared, jit, address);
}

static uint64_t pair(uint64_t first, uint64_t second)
{
    return (FIRST_PID + first) | (FIRST_PID + second) << 32;
}

/* Returns its size in words. */
static size_t make_record(uint64_t *words, unsigned choice, struct input rest, uint64_t time)
{
    static const uint32_t types[] = {PERF_RECORD_SAMPLE, PERF_RECORD_MMAP2,   PERF_RECORD_COMM,
                                     PERF_RECORD_COMM,   PERF_RECORD_FORK,    PERF_RECORD_EXIT,
                                     PERF_RECORD_LOST,   PERF_RECORD_THROTTLE};
    enum type type = choice & 7;
    uint64_t pid = choice >> 3 & 3, tid = choice >> 5 & 3;
    size_t count = 2 + (rest.left + 7) / 8;
    words[1] = pair(pid, tid);
    memcpy(words + 2, rest.at, rest.left);
    if (type == MMAP2) {
        const char *const paths[] = {specimen, "//anon", "[vdso]", SPECIMEN " (deleted)"};
        const char *path = paths[words[5] % LOOM_COUNT(paths)];
        words[5] = major(device) | (uint64_t)minor(device) << 32;
        words[6] = inode;
        words[7] = 0;
        count = 10 + (size_t)snprintf((char *)(words + 9), 2048, "%s", path) / 8;
    } else if (type == FORK || type == EXIT) {
        words[1] = pair(pid, words[2] & 3);
        words[2] = pair(tid, words[2] >> 2 & 3);
    }
    if (type != SAMPLE) {
        count += 3;
        words[count - 1] = time;
    }
    count = count < 3 ? 3 : count;
    struct perf_event_header header = {types[type], type == EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0,
                                       (uint16_t)(8 * count)};
    memcpy(words, &header, sizeof header);
    return count;
}

/* In a block of just its size, so that ASan sees a read past its end. */
static void take_copy(void *collector, const struct perf_event_header *record)
{
    void *copy = malloc(record->size);
    REQUIRE(copy);
    loom_collector_take(collector, memcpy(copy, record, record->size));
    free(copy);
}

static void pass_through_rings(struct loom_collector *collector, struct input input)
{
    static uint64_t data[RINGS][RING_BYTES / 8];
    struct perf_event_mmap_page controls[RINGS] = {0};
    struct loom_cpu_ring all[RINGS];
    struct loom_list rings = {all, RINGS};
    for (size_t i = 0; i < RINGS; i++) {
        controls[i].data_head = controls[i].data_tail = RING_BYTES - 64;
        all[i] = (struct loom_cpu_ring){.ring = {.control = &controls[i],
                                                 .data = (const uint8_t *)data[i],
                                                 .size = RING_BYTES,
                                                 .tail = controls[i].data_tail}};
    }
    for (uint64_t time = 1; input.left; time++) {
        uint64_t words[LONGEST_RECORD] = {0};
        unsigned choice = (unsigned)take_number(&input, 1);
        size_t count =
            make_record(words, choice, take_bytes(&input, 8 * take_number(&input, 1)), time);
        struct perf_event_mmap_page *control = &controls[choice >> 7];
        if (control->data_head + 8 * count > control->data_tail + RING_BYTES || time % 4 == 0) {
            loom_rings_drain(&rings, UINT64_MAX, take_copy, collector);
            loom_sampled_tasks_sweep(&collector->tasks);
        }
        if (control->data_head + 8 * count > control->data_tail + RING_BYTES)
            continue;
        for (size_t i = 0; i < count; i++, control->data_head += 8)
            data[choice >> 7][control->data_head % RING_BYTES / 8] = words[i];
    }
    loom_rings_drain(&rings, UINT64_MAX, take_copy, collector);
    for (size_t i = 0; i < RINGS; i++)
        loom_bytes_free(&all[i].ring.straightened);
}

/* The same bytes, as the operations of a DWARF expression and as the stack that it may read. */
static void evaluate(struct input input)
{
    struct loom_context context = {{0}, input.at, 0, input.left};
    Dwarf_Op operations[24];
    size_t count = 0;
    while (input.left && count < LOOM_COUNT(operations)) {
        Dwarf_Op *operation = &operations[count++];
        *operation = (Dwarf_Op){(uint8_t)take_number(&input, 1)};
        operation->number = operation->number2 = (Dwarf_Word)(int8_t)take_number(&input, 1);
    }
    loom_evaluate(operations, count, &context, 8, &(uint64_t){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct loom_image_cache cache;
    struct stat file;
    if (!inode) {
        REQUIRE(realpath(SPECIMEN, specimen) && stat(specimen, &file) == 0);
        inode = file.st_ino;
        device = file.st_dev;
        elf_version(EV_CURRENT);
    }
    struct input input = {data, size};
    uint64_t mode = take_number(&input, 1);
    struct loom_stack_settings settings = {mode & FRAME_POINTERS ? LOOM_UNWINDING_FRAME_POINTERS
                                                                 : LOOM_UNWINDING_DWARF,
                                           .period = mode & PERIOD};
    struct loom_collector collector;
    loom_collector_init(&collector, NULL, &settings);
    collector.tasks.cache = cache;
    pass_through_rings(&collector, input);
    loom_collector_end(&collector);
    cache = collector.tasks.cache;
    LOOM_EACH_ENTRY(entry, cache.images)
        free_spots(&((struct loom_image *)loom_map_entry_pointer(entry))->code_addresses);
    free_spots(&collector.walk.kernel_addresses);
    free_spots(&collector.tasks.jit_shared.code_addresses);
    evaluate(input);
    return 0;
}

static void put_record(struct loom_bytes *out, unsigned choice, const uint64_t *words, size_t count)
{
    put_number(out, choice, 1);
    put_number(out, count, 1);
    loom_bytes_append(out, words, 8 * count);
}

/* Each frame of its stack is a frame pointer and a return to `address`. */
static void put_sample(struct loom_bytes *out, uint64_t address)
{
    enum { TOP = 0x7000, FRAMES = 6, ROOM = 16 * FRAMES };
    uint64_t words[80] = {9,
                          1,
                          5,
                          PERF_CONTEXT_KERNEL,
                          8,
                          PERF_CONTEXT_USER,
                          address,
                          address,
                          PERF_SAMPLE_REGS_ABI_64};
    size_t count = 9;
    for (size_t i = 0; i < LOOM_REGISTERS; i++)
        words[count++] = LOOM_DWARF_NUMBER(i) == LOOM_PC ? address : TOP;
    words[count++] = ROOM;
    for (uint64_t i = 1; i <= FRAMES; i++) {
        words[count++] = TOP + 16 * i;
        words[count++] = address;
    }
    words[count++] = ROOM;
    put_record(out, SAMPLE, words, count);
}

void make_seeds(void)
{
    for (uint64_t i = 0; i < 32; i++) {
        struct loom_bytes input = {0};
        put_number(&input, i & FRAME_POINTERS, 1);
        put_record(&input, EXEC, (uint64_t[]){'a'}, 1);
        put_record(&input, MMAP2 | 128, (uint64_t[]){0x10000, 0x1000, 0, i / 2 % 2}, 4);
        put_record(&input, FORK | 1 << 3 | 1 << 5, (uint64_t[]){0}, 1);
        put_sample(&input, 0x10300 + 0x1b * i);
        put_record(&input, (LOST + i % 2) | 128, (uint64_t[]){3}, 1);
        put_record(&input, EXIT, NULL, 0);
        LLVMFuzzerTestOneInput(input.data, input.size);
        add_seed(&input);
    }
    REQUIRE(seen.samples == 32 && seen.deepest > 6);
}
