#include "workload/analysis/marks/accumulator.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    size_t account;
    uint64_t begin_ns;
    bool is_outermost; /* of its name */
};

static struct entry *entries(const struct loom_accumulator *accumulator)
{
    return (struct entry *)(void *)accumulator->stack.data;
}

static size_t depth(const struct loom_accumulator *accumulator)
{
    return accumulator->stack.size / sizeof(struct entry);
}

static struct loom_account *account_at(const struct loom_accumulator *accumulator, size_t index)
{
    return LOOM_AT(struct loom_account, accumulator->accounts, index);
}

static uint64_t *sum_of(const struct loom_accumulator *accumulator, size_t account, size_t row)
{
    return account_at(accumulator, account)->sums + row * accumulator->width;
}

/* LOOM_ABSENT if out of memory. */
static size_t find_account(struct loom_accumulator *accumulator, uint32_t name)
{
    size_t index = loom_map_get(&accumulator->by_name, name);
    if (index != LOOM_ABSENT)
        return index;
    uint64_t *sums = calloc(LOOM_SUM_COUNT * accumulator->width, sizeof *sums);
    struct loom_account *account =
        sums ? loom_list_add(&accumulator->accounts, sizeof *account) : NULL;
    if (!account) {
        free(sums);
        return LOOM_ABSENT;
    }
    *account = (struct loom_account){.name = name, .sums = sums};
    index = accumulator->accounts.count - 1;
    return loom_map_set(&accumulator->by_name, name, index) ? index : LOOM_ABSENT;
}

static uint64_t real_time(const struct loom_accumulator *accumulator)
{
    return accumulator->now[0] + accumulator->overhead_ns;
}

/* Both sums grow only here, so that they cover the same stretch of a region that never ends. */
static void settle(struct loom_accumulator *accumulator, size_t account)
{
    uint64_t *inclusive = sum_of(accumulator, account, LOOM_SUM_INCLUSIVE);
    uint64_t *exclusive = sum_of(accumulator, account, LOOM_SUM_EXCLUSIVE);
    uint64_t *since = sum_of(accumulator, account, LOOM_SUM_SINCE);
    uint64_t *pending = sum_of(accumulator, account, LOOM_SUM_PENDING);
    for (size_t i = 0; i < accumulator->width; i++) {
        inclusive[i] += accumulator->now[i] - since[i];
        exclusive[i] += pending[i];
        since[i] = accumulator->now[i];
        pending[i] = 0;
    }
    account_at(accumulator, account)->is_measured = true;
    account_at(accumulator, account)->until_ns = real_time(accumulator);
}

static int begin(struct loom_accumulator *accumulator, uint32_t name, bool is_call)
{
    size_t index = find_account(accumulator, name);
    if (index == LOOM_ABSENT || !loom_bytes_reserve(&accumulator->stack, sizeof(struct entry)))
        return -ENOMEM;
    struct loom_account *account = account_at(accumulator, index);
    entries(accumulator)[depth(accumulator)] =
        (struct entry){index, real_time(accumulator), !account->open};
    accumulator->stack.size += sizeof(struct entry);
    account->calls += is_call;
    if (account->open++ == 0) {
        memcpy(sum_of(accumulator, index, LOOM_SUM_SINCE), accumulator->now,
               accumulator->width * sizeof *accumulator->now);
        account->until_ns = real_time(accumulator);
    }
    return 0;
}

static int stray(struct loom_accumulator *accumulator, uint32_t name)
{
    if (name == LOOM_INNERMOST) {
        accumulator->stray_ends++;
        return 0;
    }
    size_t index = find_account(accumulator, name);
    if (index == LOOM_ABSENT)
        return -ENOMEM;
    account_at(accumulator, index)->stray_ends++;
    return 0;
}

static int end(struct loom_accumulator *accumulator, uint32_t name, bool is_checked)
{
    size_t count = depth(accumulator);
    size_t index = count ? entries(accumulator)[count - 1].account : LOOM_ABSENT;
    if (count && name != LOOM_INNERMOST && account_at(accumulator, index)->name != name)
        index = loom_map_get(&accumulator->by_name, name);
    if (index == LOOM_ABSENT || !account_at(accumulator, index)->open)
        return is_checked && !accumulator->forgives_ends ? stray(accumulator, name) : 0;

    struct loom_account *account = account_at(accumulator, index);
    struct entry *entry = &entries(accumulator)[count - 1];
    size_t above = 0;
    for (; entry->account != index; entry--)
        above++;
    if (accumulator->on_end)
        accumulator->on_end(accumulator->context, account->name, entry->begin_ns,
                            real_time(accumulator));
    if (above)
        memmove(entry, entry + 1, above * sizeof *entry);
    accumulator->stack.size -= sizeof *entry;
    account->open--;
    settle(accumulator, index);
    return 0;
}

static void cut(struct loom_accumulator *accumulator)
{
    for (size_t i = 0; i < accumulator->accounts.count; i++)
        /* If no time has passed since its begin, nothing is known of it. */
        if (account_at(accumulator, i)->open &&
            account_at(accumulator, i)->until_ns != real_time(accumulator))
            settle(accumulator, i);
}

static void advance(struct loom_accumulator *accumulator, const uint64_t *now)
{
    size_t count = depth(accumulator);
    uint64_t *pending =
        count ? sum_of(accumulator, entries(accumulator)[count - 1].account, LOOM_SUM_PENDING)
              : NULL;
    for (size_t i = 0; i < accumulator->width; i++) {
        uint64_t field = i ? now[i] : now[0] - accumulator->overhead_ns;
        if (pending)
            pending[i] += field - accumulator->now[i];
        accumulator->now[i] = field;
    }
}

int loom_accumulator_take(struct loom_accumulator *accumulator, enum loom_mark mark, uint32_t name,
                          const uint64_t *now)
{
    if (!accumulator->now &&
        !(accumulator->now = calloc(accumulator->width, sizeof *accumulator->now)))
        return -ENOMEM;
    advance(accumulator, now);
    if (mark <= LOOM_MARK_RESUME)
        return begin(accumulator, name, mark == LOOM_MARK_BEGIN);
    if (mark != LOOM_MARK_CUT)
        return end(accumulator, name, mark == LOOM_MARK_CHECKED_END);
    cut(accumulator);
    return 0;
}

void loom_accumulator_add_unread(struct loom_accumulator *accumulator, uint64_t unread_ns)
{
    for (size_t i = 0; i < depth(accumulator); i++) {
        struct loom_account *account = account_at(accumulator, entries(accumulator)[i].account);
        if (entries(accumulator)[i].is_outermost)
            account->unread_ns[LOOM_SUM_INCLUSIVE] += unread_ns;
        if (i == depth(accumulator) - 1)
            account->unread_ns[LOOM_SUM_EXCLUSIVE] += unread_ns;
    }
}

void loom_accumulator_run_on(struct loom_accumulator *accumulator, uint64_t end_ns)
{
    if (!depth(accumulator))
        return;
    uint64_t unread_ns = end_ns - accumulator->overhead_ns - accumulator->now[0];
    size_t innermost = entries(accumulator)[depth(accumulator) - 1].account;
    loom_accumulator_add_unread(accumulator, unread_ns);
    *sum_of(accumulator, innermost, LOOM_SUM_PENDING) += unread_ns;
    accumulator->now[0] += unread_ns;
    cut(accumulator);
}

void loom_accumulator_add_calls(struct loom_accumulator *accumulator, uint64_t count)
{
    if (depth(accumulator))
        account_at(accumulator, entries(accumulator)[depth(accumulator) - 1].account)->calls +=
            count;
}

static void lose_track(struct loom_accumulator *accumulator)
{
    for (size_t i = 0; i < depth(accumulator); i++) {
        struct entry entry = entries(accumulator)[i];
        struct loom_account *account = account_at(accumulator, entry.account);
        if (!accumulator->selected_until_ns || entry.begin_ns < accumulator->selected_until_ns)
            account->abandoned++;
        account->open = 0;
        memset(sum_of(accumulator, entry.account, LOOM_SUM_PENDING), 0,
               accumulator->width * sizeof *account->sums);
    }
    accumulator->stack.size = 0;
    accumulator->forgives_ends = true;
}

void loom_accumulator_rest(struct loom_accumulator *accumulator)
{
    lose_track(accumulator);
    loom_bytes_free(&accumulator->stack);
    free(accumulator->now);
    accumulator->now = NULL;
}

void loom_accumulator_reset(struct loom_accumulator *accumulator)
{
    accumulator->stray_ends = 0;
    LOOM_EACH(struct loom_account, account, accumulator->accounts) {
        *account = (struct loom_account){account->name, .open = account->open,
                                         .until_ns = account->until_ns, .sums = account->sums};
        memset(account->sums, 0, LOOM_SUM_SINCE * accumulator->width * sizeof *account->sums);
    }
}

void loom_accumulator_free(struct loom_accumulator *accumulator)
{
    loom_accumulator_rest(accumulator);
    LOOM_EACH(struct loom_account, account, accumulator->accounts)
        free(account->sums);
    loom_list_free(&accumulator->accounts);
    loom_map_free(&accumulator->by_name);
}
