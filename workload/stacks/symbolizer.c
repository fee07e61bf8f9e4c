#include "workload/stacks/symbolizer.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "workload/base/clock.h"
#include "workload/record/rows.h"

#define MOST_WAITING_BYTES (32 << 20)
#define BATCH_BYTES (32 << 10)
#define BATCH_AGE (250 * LOOM_MILLISECOND)

/* It is followed by `count` pointers: a sample's code addresses, the two to settle, or a note's
 * text. */
struct message {
    enum { SAMPLE, SETTLE, NOTE } kind;
    enum loom_stack_end stack_end;
    int pid;
    int tid;
    uint64_t time_ns;
    uint64_t weight;
    char name[LOOM_PROCESS_NAME_SIZE];
    char process_name[LOOM_PROCESS_NAME_SIZE];
    size_t count;
};

struct loom_symbolizer {
    /* The unwinding thread's. */
    struct loom_bytes added;
    size_t waiting_bytes;
    uint64_t dropped;
    pthread_t thread;

    /* Under the lock. */
    pthread_mutex_t lock;
    pthread_cond_t has_news;
    struct loom_bytes waiting;
    struct loom_stack_tally kernel;
    bool has_failed;

    /* The symbolizer's. */
    int socket;
    struct loom_names names;
    struct loom_row_batch batch;
    struct loom_bytes replacements;
    struct loom_bytes out;
    struct loom_stack_tally tally;
    uint64_t sent_at;
};

/* Go does not mark its outermost frame. glibc keeps no frame pointers, so their chain ends where it
 * calls main() or a thread. */
static bool is_whole(const struct message *message, struct loom_code_address *const *code_addresses)
{
    size_t count = message->count;
    if (message->stack_end == LOOM_STACK_END_WHOLE || message->stack_end == LOOM_STACK_END_TOO_DEEP)
        return message->stack_end == LOOM_STACK_END_WHOLE;
    return code_addresses[count - 1]->starts_thread ||
           (message->stack_end == LOOM_STACK_END_OF_CHAIN && count > 1 &&
            code_addresses[count - 2]->starts_thread);
}

static bool take_sample(struct loom_symbolizer *symbolizer, struct message *message,
                        struct loom_code_address *const *code_addresses)
{
    struct loom_stack_table *table = &symbolizer->names.table;
    for (size_t i = 0; i < message->count; i++)
        if (!loom_names_describe(&symbolizer->names, code_addresses[i]))
            return false;
    bool is_cut = !is_whole(message, code_addresses);
    uint32_t stack = is_cut ? loom_intern_cut(table) : 0;
    for (size_t i = message->count; i--;) {
        const struct loom_code_address *code_address = code_addresses[i];
        bool repeats_unnamed = code_address->code == LOOM_CODE_KERNEL &&
                               !symbolizer->names.kernel && i &&
                               code_addresses[i - 1]->code == LOOM_CODE_KERNEL;
        for (size_t j = 0; j < code_address->place_count && !repeats_unnamed; j++)
            stack = loom_intern_stack(table, stack, code_address->places[j]);
    }
    struct loom_task task = {0, (uint32_t)message->pid, (uint32_t)message->tid, message->name,
                             message->process_name};
    loom_row_batch_add(
        &symbolizer->batch,
        (uint64_t[]){message->time_ns, loom_intern_task(table, task), stack, message->weight});
    symbolizer->tally.samples++;
    symbolizer->tally.weight += message->weight;
    symbolizer->tally.cut += is_cut;
    symbolizer->tally.too_deep += message->stack_end == LOOM_STACK_END_TOO_DEEP;
    return true;
}

static bool take(struct loom_symbolizer *symbolizer, struct message *message, void **items)
{
    if (message->kind == SAMPLE)
        return take_sample(symbolizer, message, (struct loom_code_address **)items);
    struct loom_code_address *unnamed = items[0];
    bool has_memory = true;
    if (message->kind == NOTE) {
        loom_names_note(&symbolizer->names, items[0]);
    } else if (unnamed->place_count) {
        symbolizer->tally.definitions += items[1] != NULL;
        has_memory = !items[1] || loom_names_replace(&symbolizer->names, unnamed, items[1],
                                                     &symbolizer->replacements);
        free(unnamed->places);
    }
    free(items[0]);
    return has_memory;
}

static bool send_records(struct loom_symbolizer *symbolizer)
{
    struct loom_bytes *out = &symbolizer->out;
    if (symbolizer->names.table.is_out_of_memory || symbolizer->batch.payload.failed ||
        symbolizer->replacements.failed)
        return false;
    symbolizer->tally.definitions += loom_stack_table_put_new(&symbolizer->names.table, out);
    loom_bytes_append(out, symbolizer->replacements.data, symbolizer->replacements.size);
    loom_row_batch_flush(&symbolizer->batch, out, LOOM_RECORD_STACK_SAMPLES);
    symbolizer->tally.notes = symbolizer->names.notes;
    loom_put_record(out, LOOM_RECORD_STACK_TALLY, &loom_stack_tally_schema, &symbolizer->tally);
    bool is_sent = !out->failed &&
                   send(symbolizer->socket, out->data, out->size, MSG_NOSIGNAL) == (long)out->size;
    out->size = symbolizer->replacements.size = 0;
    symbolizer->sent_at = loom_now();
    return is_sent;
}

static bool send_if_due(struct loom_symbolizer *symbolizer)
{
    size_t size = symbolizer->batch.payload.size + symbolizer->replacements.size;
    return !size || (size < BATCH_BYTES && loom_now() - symbolizer->sent_at < BATCH_AGE) ||
           send_records(symbolizer);
}

static bool take_all(struct loom_symbolizer *symbolizer, const struct loom_bytes *messages)
{
    for (size_t at = 0; at < messages->size;) {
        struct message *message = (void *)(messages->data + at);
        at += sizeof *message + message->count * sizeof(void *);
        if (!take(symbolizer, message, (void **)(message + 1)) || !send_if_due(symbolizer))
            return false;
    }
    return send_if_due(symbolizer);
}

static void *name_all(void *argument)
{
    struct loom_symbolizer *symbolizer = argument;
    struct loom_bytes messages = {0};
    struct loom_stack_tally kernel = {0};
    bool is_well = true;
    while (is_well && !kernel.has_ended) {
        pthread_mutex_lock(&symbolizer->lock);
        if (!symbolizer->waiting.size && !symbolizer->kernel.has_ended)
            pthread_cond_wait(&symbolizer->has_news, &symbolizer->lock);
        struct loom_bytes empty = messages;
        messages = symbolizer->waiting;
        symbolizer->waiting = empty;
        kernel = symbolizer->kernel;
        pthread_mutex_unlock(&symbolizer->lock);

        symbolizer->tally.lost = kernel.lost;
        symbolizer->tally.throttled = kernel.throttled;
        is_well = !messages.failed && take_all(symbolizer, &messages);
        messages.size = 0;
    }
    symbolizer->tally.count = kernel.count;
    symbolizer->tally.running_ns = kernel.running_ns;
    symbolizer->tally.lost_ns = kernel.lost_ns;
    symbolizer->tally.has_ended = true;
    is_well = is_well && send_records(symbolizer);
    loom_bytes_free(&messages);
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->has_failed = !is_well;
    pthread_mutex_unlock(&symbolizer->lock);
    return NULL;
}

struct loom_symbolizer *loom_symbolizer_start(int socket)
{
    static struct loom_symbolizer symbolizer = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                                .has_news = PTHREAD_COND_INITIALIZER};
    symbolizer.socket = socket;
    symbolizer.sent_at = loom_now();
    bool is_running = loom_stack_table_init(&symbolizer.names.table) &&
                      loom_row_batch_init(&symbolizer.batch, LOOM_STACK_SAMPLE_WIDTH) &&
                      pthread_create(&symbolizer.thread, NULL, name_all, &symbolizer) == 0;
    return is_running ? &symbolizer : NULL;
}

pthread_t loom_symbolizer_thread(const struct loom_symbolizer *symbolizer)
{
    return symbolizer->thread;
}

static void add(struct loom_symbolizer *symbolizer, const struct message *message,
                const void *items)
{
    loom_bytes_append(&symbolizer->added, message, sizeof *message);
    loom_bytes_append(&symbolizer->added, items, message->count * sizeof(void *));
}

void loom_symbolizer_add(struct loom_symbolizer *symbolizer, const struct loom_sample *sample,
                         const struct loom_target_thread *thread,
                         const struct loom_stack_walk *walk, enum loom_stack_end stack_end)
{
    if (symbolizer->waiting_bytes > MOST_WAITING_BYTES || !walk->count) {
        symbolizer->dropped++;
        return;
    }
    struct message message = {SAMPLE,          stack_end,      sample->pid,         sample->tid,
                              sample->time_ns, sample->weight, .count = walk->count};
    memcpy(message.name, thread->name, sizeof message.name);
    memcpy(message.process_name, thread->process->name, sizeof message.process_name);
    add(symbolizer, &message, walk->code_addresses);
}

void loom_symbolizer_settle(struct loom_symbolizer *symbolizer, struct loom_code_address *unnamed,
                            struct loom_code_address *named)
{
    add(symbolizer, &(struct message){SETTLE, .count = 2}, (void *[]){unnamed, named});
}

void loom_symbolizer_note(struct loom_symbolizer *symbolizer, const char *text)
{
    char *copy = strdup(text);
    if (copy)
        add(symbolizer, &(struct message){NOTE, .count = 1}, &copy);
} /* NOLINT(clang-analyzer-unix.Malloc): the other thread frees it. */

bool loom_symbolizer_commit(struct loom_symbolizer *symbolizer,
                            const struct loom_stack_tally *kernel)
{
    pthread_mutex_lock(&symbolizer->lock);
    loom_bytes_append(&symbolizer->waiting, symbolizer->added.data, symbolizer->added.size);
    symbolizer->waiting.failed |= symbolizer->added.failed;
    symbolizer->added.size = 0;
    symbolizer->waiting_bytes = symbolizer->waiting.size;
    symbolizer->kernel = *kernel;
    symbolizer->kernel.lost += symbolizer->dropped;
    bool has_failed = symbolizer->has_failed;
    pthread_mutex_unlock(&symbolizer->lock);
    pthread_cond_signal(&symbolizer->has_news);
    if (!kernel->has_ended)
        return !has_failed;
    pthread_join(symbolizer->thread, NULL);
    return !symbolizer->has_failed;
}
