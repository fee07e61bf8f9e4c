#include "workload/stacks/symbolizer.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "workload/base/clock.h"
#include "workload/record/rows.h"

#define MOST_WAITING_BYTES (32 << 20)
#define BATCH_BYTES (32 << 10)
#define BATCH_AGE (250 * LOOM_MILLISECOND)

/* It is followed by `count` pointers: a sample's spots, the two to settle, or a note's text. */
struct message {
    enum { SAMPLE, SETTLE, NOTE } kind;
    enum loom_reach reach;
    int pid;
    int tid;
    uint64_t time_ns;
    uint64_t weight;
    char name[LOOM_PROCESS_NAME_SIZE];
    char process_name[LOOM_PROCESS_NAME_SIZE];
    size_t count;
};

struct loom_namer {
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

    /* The naming thread's. */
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
static bool is_whole(const struct message *message, struct loom_spot *const *spots)
{
    size_t count = message->count;
    if (message->reach == LOOM_REACH_WHOLE || message->reach == LOOM_REACH_TOO_DEEP)
        return message->reach == LOOM_REACH_WHOLE;
    return spots[count - 1]->starts_thread || (message->reach == LOOM_REACH_CHAIN_ENDS &&
                                               count > 1 && spots[count - 2]->starts_thread);
}

static bool take_sample(struct loom_namer *namer, struct message *message,
                        struct loom_spot *const *spots)
{
    struct loom_stack_table *table = &namer->names.table;
    for (size_t i = 0; i < message->count; i++)
        if (!loom_names_describe(&namer->names, spots[i]))
            return false;
    bool is_cut = !is_whole(message, spots);
    uint32_t stack = is_cut ? loom_intern_cut(table) : 0;
    for (size_t i = message->count; i--;) {
        const struct loom_spot *spot = spots[i];
        bool repeats_unnamed = spot->code == LOOM_CODE_KERNEL && !namer->names.kernel && i &&
                               spots[i - 1]->code == LOOM_CODE_KERNEL;
        for (size_t j = 0; j < spot->place_count && !repeats_unnamed; j++)
            stack = loom_intern_stack(table, stack, spot->places[j]);
    }
    struct loom_task task = {0, (uint32_t)message->pid, (uint32_t)message->tid, message->name,
                             message->process_name};
    loom_row_batch_add(&namer->batch, (uint64_t[]){message->time_ns, loom_intern_task(table, task),
                                                   stack, message->weight});
    namer->tally.samples++;
    namer->tally.weight += message->weight;
    namer->tally.cut += is_cut;
    namer->tally.too_deep += message->reach == LOOM_REACH_TOO_DEEP;
    return true;
}

static bool take(struct loom_namer *namer, struct message *message, void **items)
{
    if (message->kind == SAMPLE)
        return take_sample(namer, message, (struct loom_spot **)items);
    struct loom_spot *unnamed = items[0];
    bool has_memory = true;
    if (message->kind == NOTE) {
        loom_names_note(&namer->names, items[0]);
    } else if (unnamed->place_count) {
        namer->tally.definitions += items[1] != NULL;
        has_memory =
            !items[1] || loom_names_replace(&namer->names, unnamed, items[1], &namer->replacements);
        free(unnamed->places);
    }
    free(items[0]);
    return has_memory;
}

static bool send_records(struct loom_namer *namer)
{
    struct loom_bytes *out = &namer->out;
    if (namer->names.table.is_out_of_memory || namer->batch.payload.failed ||
        namer->replacements.failed)
        return false;
    namer->tally.definitions += loom_stack_table_put_new(&namer->names.table, out);
    loom_bytes_append(out, namer->replacements.data, namer->replacements.size);
    loom_row_batch_flush(&namer->batch, out, LOOM_RECORD_STACK_SAMPLES);
    namer->tally.notes = namer->names.notes;
    loom_put_record(out, LOOM_RECORD_STACK_TALLY, &loom_stack_tally_schema, &namer->tally);
    bool is_sent =
        !out->failed && send(namer->socket, out->data, out->size, MSG_NOSIGNAL) == (long)out->size;
    out->size = namer->replacements.size = 0;
    namer->sent_at = loom_now();
    return is_sent;
}

static bool send_if_due(struct loom_namer *namer)
{
    size_t size = namer->batch.payload.size + namer->replacements.size;
    return !size || (size < BATCH_BYTES && loom_now() - namer->sent_at < BATCH_AGE) ||
           send_records(namer);
}

static bool take_all(struct loom_namer *namer, const struct loom_bytes *messages)
{
    for (size_t at = 0; at < messages->size;) {
        struct message *message = (void *)(messages->data + at);
        at += sizeof *message + message->count * sizeof(void *);
        if (!take(namer, message, (void **)(message + 1)) || !send_if_due(namer))
            return false;
    }
    return send_if_due(namer);
}

static void *name_all(void *argument)
{
    struct loom_namer *namer = argument;
    struct loom_bytes messages = {0};
    struct loom_stack_tally kernel = {0};
    bool is_well = true;
    while (is_well && !kernel.has_ended) {
        pthread_mutex_lock(&namer->lock);
        if (!namer->waiting.size && !namer->kernel.has_ended)
            pthread_cond_wait(&namer->has_news, &namer->lock);
        struct loom_bytes empty = messages;
        messages = namer->waiting;
        namer->waiting = empty;
        kernel = namer->kernel;
        pthread_mutex_unlock(&namer->lock);

        namer->tally.lost = kernel.lost;
        namer->tally.throttled = kernel.throttled;
        is_well = !messages.failed && take_all(namer, &messages);
        messages.size = 0;
    }
    namer->tally.count = kernel.count;
    namer->tally.running_ns = kernel.running_ns;
    namer->tally.lost_ns = kernel.lost_ns;
    namer->tally.has_ended = true;
    is_well = is_well && send_records(namer);
    loom_bytes_free(&messages);
    pthread_mutex_lock(&namer->lock);
    namer->has_failed = !is_well;
    pthread_mutex_unlock(&namer->lock);
    return NULL;
}

struct loom_namer *loom_namer_start(int socket)
{
    static struct loom_namer namer = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                      .has_news = PTHREAD_COND_INITIALIZER};
    namer.socket = socket;
    namer.sent_at = loom_now();
    bool is_running = loom_stack_table_init(&namer.names.table) &&
                      loom_row_batch_init(&namer.batch, LOOM_STACK_SAMPLE_WIDTH) &&
                      pthread_create(&namer.thread, NULL, name_all, &namer) == 0;
    return is_running ? &namer : NULL;
}

pthread_t loom_namer_thread(const struct loom_namer *namer)
{
    return namer->thread;
}

static void add(struct loom_namer *namer, const struct message *message, const void *items)
{
    loom_bytes_append(&namer->added, message, sizeof *message);
    loom_bytes_append(&namer->added, items, message->count * sizeof(void *));
}

void loom_namer_add(struct loom_namer *namer, const struct loom_sample *sample,
                    const struct loom_strand *thread, const struct loom_walk *walk,
                    enum loom_reach reach)
{
    if (namer->waiting_bytes > MOST_WAITING_BYTES || !walk->count) {
        namer->dropped++;
        return;
    }
    struct message message = {SAMPLE,          reach,          sample->pid,         sample->tid,
                              sample->time_ns, sample->weight, .count = walk->count};
    memcpy(message.name, thread->name, sizeof message.name);
    memcpy(message.process_name, thread->process->name, sizeof message.process_name);
    add(namer, &message, walk->spots);
}

void loom_namer_settle(struct loom_namer *namer, struct loom_spot *unnamed, struct loom_spot *named)
{
    add(namer, &(struct message){SETTLE, .count = 2}, (void *[]){unnamed, named});
}

void loom_namer_note(struct loom_namer *namer, const char *text)
{
    char *copy = strdup(text);
    if (copy)
        add(namer, &(struct message){NOTE, .count = 1}, &copy);
} /* NOLINT(clang-analyzer-unix.Malloc): the other thread frees it. */

bool loom_namer_commit(struct loom_namer *namer, const struct loom_stack_tally *kernel)
{
    pthread_mutex_lock(&namer->lock);
    loom_bytes_append(&namer->waiting, namer->added.data, namer->added.size);
    namer->waiting.failed |= namer->added.failed;
    namer->added.size = 0;
    namer->waiting_bytes = namer->waiting.size;
    namer->kernel = *kernel;
    namer->kernel.lost += namer->dropped;
    bool has_failed = namer->has_failed;
    pthread_mutex_unlock(&namer->lock);
    pthread_cond_signal(&namer->has_news);
    if (!kernel->has_ended)
        return !has_failed;
    pthread_join(namer->thread, NULL);
    return !namer->has_failed;
}
