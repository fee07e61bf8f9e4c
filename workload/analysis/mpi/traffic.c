#include "workload/analysis/mpi/traffic.h"

#include <stdlib.h>
#include <string.h>

#include "workload/analysis/mpi/matcher.h"

/* A callback may call MPI from inside MPI. Calls deeper than this go to their callers. */
#define DEEPEST 4

struct call {
    uint64_t begin_ns;
    uint32_t account;
    size_t first_receive; /* its place in `drafts`, or LOOM_ABSENT */
};

struct thread {
    size_t depth;
    struct call calls[DEEPEST];
};

/* Threads take turns in a stream, so the parts of a request come in any order. */
struct draft {
    struct loom_end_point end;
    bool is_posted;
    bool is_probed;
    bool is_cancelled;
};

struct loom_traffic {
    struct loom_visitor visitor;
    struct loom_matcher matcher;
    bool has_several_worlds;
    uint64_t sends;

    /* Of the process that is being read. */
    int32_t rank; /* or LOOM_MPI_NOBODY */
    struct loom_list threads;
    struct loom_map accounts; /* by label */
    struct loom_list drafts;
    struct loom_map requests;
};

static bool require(struct loom_traffic *traffic, bool has_memory)
{
    traffic->matcher.is_out_of_memory |= !has_memory;
    return has_memory;
}

static struct loom_mpi_account *account_at(struct loom_traffic *traffic, size_t index)
{
    return LOOM_AT(struct loom_mpi_account, traffic->matcher.flows.accounts, index);
}

/* The rank is known for all functions but the one that starts MPI, which has no messages. */
static void open_account(struct loom_traffic *traffic, struct loom_mpi_account *account,
                         const struct loom_moment *moment)
{
    account->name = strdup(moment->label->text);
    require(traffic, account->name);
    int32_t rank = loom_communicators_rank(moment->communicators);
    if (rank < 0)
        return;
    traffic->rank = rank;
    account->rank = (uint64_t)rank;
    struct loom_map *states = &traffic->matcher.states;
    if (strcmp(moment->label->text, "MPI_Finalize") == 0)
        require(traffic, loom_map_set(states, account->rank, LOOM_RANK_HAS_FINALIZED));
    else if (loom_map_get(states, account->rank) == LOOM_ABSENT)
        require(traffic, loom_map_set(states, account->rank, LOOM_RANK_IS_RECORDED));
}

static void enter(struct loom_traffic *traffic, struct thread *thread,
                  const struct loom_moment *moment)
{
    struct loom_list *accounts = &traffic->matcher.flows.accounts;
    size_t account = loom_map_get(&traffic->accounts, moment->label_index);
    if (account == LOOM_ABSENT) {
        account = accounts->count;
        if (!require(traffic, loom_list_add(accounts, sizeof(struct loom_mpi_account)) &&
                                  loom_map_set(&traffic->accounts, moment->label_index, account)))
            return;
        open_account(traffic, account_at(traffic, account), moment);
    }
    if (thread->depth < DEEPEST)
        thread->calls[thread->depth] = (struct call){*moment->now, (uint32_t)account, LOOM_ABSENT};
    thread->depth++;
}

static struct draft *find_draft(struct loom_traffic *traffic, uint64_t request)
{
    size_t index = request ? loom_map_get(&traffic->requests, request) : LOOM_ABSENT;
    if (index != LOOM_ABSENT)
        return LOOM_AT(struct draft, traffic->drafts, index);
    struct draft *draft = loom_list_add(&traffic->drafts, sizeof *draft);
    return require(traffic, draft && (!request || loom_map_set(&traffic->requests, request,
                                                               traffic->drafts.count - 1)))
               ? draft
               : NULL;
}

static bool address(struct loom_traffic *traffic, struct loom_end_point *end,
                    const struct loom_moment *moment, const struct loom_message *message)
{
    const struct loom_known_communicator *communicator =
        loom_communicators_find(moment->communicators, message->communicator);
    int32_t own = loom_communicators_rank(moment->communicators);
    int32_t peer = communicator ? loom_communicator_peer(communicator, message->peer) : -1;
    if (!communicator || own < 0 || peer < 0) {
        traffic->matcher.flows.foreign +=
            message->kind != LOOM_MPI_PROBED && !moment->is_unselected;
        return false;
    }
    bool sends = message->kind == LOOM_MPI_SEND;
    end->communicator = communicator->record.identity;
    end->sender = (uint32_t)(sends ? own : peer);
    end->receiver = (uint32_t)(sends ? peer : own);
    end->tag = message->tag;
    end->bytes = message->bytes;
    end->is_unselected = moment->is_unselected;
    end->intervals = moment->intervals;
    return true;
}

static void take_receive(struct loom_traffic *traffic, struct call *call, struct draft *draft,
                         const struct loom_message *message, uint64_t now)
{
    bool is_probe = message->kind == LOOM_MPI_PROBED;
    struct loom_end_point *end = &draft->end;
    draft->is_probed = is_probe;
    end->role = is_probe && !message->request ? LOOM_ROLE_PEEK : LOOM_ROLE_RECEIVE;
    end->posted_ns = draft->is_posted ? end->posted_ns : call->begin_ns;
    end->order = message->request;
    end->begin_ns = call->begin_ns;
    end->end_ns = now;
    end->account = call->account;

    struct draft *drafts = traffic->drafts.items;
    if (call->first_receive == LOOM_ABSENT) {
        call->first_receive = (size_t)(draft - drafts);
        return;
    }
    struct loom_end_point *first = &drafts[call->first_receive].end;
    if (!first->wait)
        first->wait = loom_matcher_share_wait(&traffic->matcher);
    end->wait = first->wait;
}

static void take_message(struct loom_traffic *traffic, struct call *call,
                         const struct loom_moment *moment, const struct loom_message *message,
                         uint64_t id)
{
    enum loom_message_kind kind = message->kind;
    struct loom_mpi_account *account = account_at(traffic, call->account);
    if (!moment->is_unselected) {
        account->sent += loom_flow_sent(message);
        account->received += loom_flow_received(message);
    }
    if (kind == LOOM_MPI_COLLECTIVE || kind == LOOM_MPI_COLLECTIVE_DONE || kind == LOOM_MPI_SENT ||
        kind == LOOM_MPI_TRANSFER)
        return;
    struct draft *draft = find_draft(traffic, message->request);
    if (!draft)
        return;
    if (id)
        draft->end.id = id;
    if (kind == LOOM_MPI_CANCELLED) {
        draft->is_cancelled = true;
    } else if (kind == LOOM_MPI_POST) {
        draft->is_posted = true;
        draft->end.posted_ns = call->begin_ns;
    } else if (draft->is_probed || !address(traffic, &draft->end, moment, message)) {
        return;
    } else if (kind == LOOM_MPI_SEND) {
        draft->end.role = LOOM_ROLE_SEND;
        draft->end.posted_ns = call->begin_ns;
        draft->end.order = ++traffic->sends;
    } else {
        take_receive(traffic, call, draft, message, *moment->now);
    }
}

void loom_traffic_take(struct loom_traffic *traffic, const struct loom_moment *moment, uint64_t id)
{
    enum loom_mark kind = moment->step->kind;
    bool is_mpi_call = moment->label->kind == LOOM_LABEL_MPI && loom_is_of_call(kind);
    if (moment->is_bound || (kind != LOOM_MARK_MESSAGE && !is_mpi_call))
        return;
    while (traffic->threads.count <= moment->thread_index && !traffic->matcher.is_out_of_memory)
        require(traffic, loom_list_add(&traffic->threads, sizeof(struct thread)));
    if (traffic->matcher.is_out_of_memory)
        return;
    struct thread *thread = LOOM_AT(struct thread, traffic->threads, moment->thread_index);
    struct loom_message message;
    if (kind == LOOM_MARK_RETURN) {
        thread->depth -= thread->depth > 0;
    } else if (kind != LOOM_MARK_MESSAGE) {
        enter(traffic, thread, moment);
    } else if (thread->depth && loom_message_get(moment->step, &message)) {
        struct call *call = &thread->calls[(thread->depth < DEEPEST ? thread->depth : DEEPEST) - 1];
        take_message(traffic, call, moment, &message, id);
    }
}

static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    loom_traffic_take((struct loom_traffic *)visitor, moment, 0);
}

static void forget_process(struct loom_traffic *traffic)
{
    traffic->rank = LOOM_MPI_NOBODY;
    loom_list_free(&traffic->threads);
    loom_list_free(&traffic->drafts);
    loom_map_free(&traffic->accounts);
    loom_map_free(&traffic->requests);
}

/* The later of its two ranks to be read. With several worlds, either may come again. */
static uint32_t awaited_rank(const struct loom_traffic *traffic, const struct loom_end_point *end)
{
    if (traffic->has_several_worlds)
        return end->receiver;
    bool sends = end->role == LOOM_ROLE_SEND;
    uint32_t own = sends ? end->sender : end->receiver;
    uint32_t peer = sends ? end->receiver : end->sender;
    return loom_map_get(&traffic->matcher.states, peer) == LOOM_ABSENT ? peer : own;
}

void loom_traffic_end_process(struct loom_traffic *traffic, bool has_ended)
{
    struct loom_matcher *matcher = &traffic->matcher;
    LOOM_EACH(struct draft, draft, traffic->drafts)
        if (draft->end.role != LOOM_ROLE_NONE && !draft->is_cancelled)
            loom_matcher_add(matcher, &draft->end, awaited_rank(traffic, &draft->end));
    int32_t rank = traffic->rank;
    forget_process(traffic);
    if (rank < 0)
        return;
    if (has_ended && loom_map_get(&matcher->states, (uint32_t)rank) == LOOM_RANK_IS_RECORDED)
        require(traffic, loom_map_set(&matcher->states, (uint32_t)rank, LOOM_RANK_HAS_ENDED));
    if (!traffic->has_several_worlds)
        loom_matcher_settle(matcher, (uint32_t)rank);
}

static void end_process(struct loom_visitor *visitor)
{
    loom_traffic_end_process((struct loom_traffic *)visitor, visitor->has_ended);
}

struct loom_traffic *loom_traffic_open(bool with_deliveries, bool has_several_worlds,
                                       struct loom_error *error)
{
    struct loom_traffic *traffic = calloc(1, sizeof *traffic);
    if (!traffic) {
        loom_fail_memory(error);
        return NULL;
    }
    traffic->visitor = (struct loom_visitor){
        .visit = visit, .end_process = end_process, .wants_sums = true, .wants_unselected = true};
    traffic->matcher.keeps_deliveries = with_deliveries;
    traffic->has_several_worlds = has_several_worlds;
    traffic->rank = LOOM_MPI_NOBODY;
    return traffic;
}

struct loom_visitor *loom_traffic_visitor(struct loom_traffic *traffic)
{
    return &traffic->visitor;
}

void loom_traffic_watch(struct loom_traffic *traffic, struct loom_mark_reader *reader)
{
    loom_mark_reader_visit(reader, &traffic->visitor);
}

bool loom_traffic_is_sure(const struct loom_traffic *traffic, uint64_t sender, uint64_t receiver)
{
    return loom_matcher_is_sure(&traffic->matcher, sender, receiver);
}

int loom_traffic_deliver(struct loom_traffic *traffic, struct loom_flows *flows,
                         struct loom_error *error)
{
    struct loom_matcher *matcher = &traffic->matcher;
    flows->deliveries = matcher->flows.deliveries;
    matcher->flows.deliveries = (struct loom_list){0};
    return matcher->is_out_of_memory ? loom_fail_memory(error) : 0;
}

int loom_traffic_finish(struct loom_traffic *traffic, struct loom_flows *flows,
                        struct loom_error *error)
{
    struct loom_matcher *matcher = &traffic->matcher;
    loom_matcher_settle_all(matcher);
    *flows = matcher->flows;
    matcher->flows = (struct loom_flows){0};
    return matcher->is_out_of_memory ? loom_fail_memory(error) : 0;
}

void loom_traffic_free(struct loom_traffic *traffic)
{
    if (!traffic)
        return;
    forget_process(traffic);
    loom_matcher_free(&traffic->matcher);
    free(traffic);
}
