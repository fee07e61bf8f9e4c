#include "workload/analysis/marks/walker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    size_t account;
    uint64_t begin_ns;
    bool is_outermost; /* of its name */
};

static struct entry *entries(const struct loom_walker *walker)
{
    return (struct entry *)(void *)walker->stack.data;
}

static size_t depth(const struct loom_walker *walker)
{
    return walker->stack.size / sizeof(struct entry);
}

static struct loom_account *account_at(const struct loom_walker *walker, size_t index)
{
    return LOOM_AT(struct loom_account, walker->accounts, index);
}

static uint64_t *sum_of(const struct loom_walker *walker, size_t account, size_t row)
{
    return account_at(walker, account)->sums + row * walker->width;
}

/* LOOM_ABSENT if out of memory. */
static size_t find_account(struct loom_walker *walker, uint32_t name)
{
    size_t index = loom_map_get(&walker->by_name, name);
    if (index != LOOM_ABSENT)
        return index;
    uint64_t *sums = calloc(LOOM_SUM_COUNT * walker->width, sizeof *sums);
    struct loom_account *account = sums ? loom_list_add(&walker->accounts, sizeof *account) : NULL;
    if (!account) {
        free(sums);
        return LOOM_ABSENT;
    }
    *account = (struct loom_account){.name = name, .sums = sums};
    index = walker->accounts.count - 1;
    return loom_map_set(&walker->by_name, name, index) ? index : LOOM_ABSENT;
}

static uint64_t real_time(const struct loom_walker *walker)
{
    return walker->now[0] + walker->overhead_ns;
}

/* Both sums grow only here, so that they cover the same stretch of a region that never ends. */
static void settle(struct loom_walker *walker, size_t account)
{
    uint64_t *inclusive = sum_of(walker, account, LOOM_SUM_INCLUSIVE);
    uint64_t *exclusive = sum_of(walker, account, LOOM_SUM_EXCLUSIVE);
    uint64_t *since = sum_of(walker, account, LOOM_SUM_SINCE);
    uint64_t *pending = sum_of(walker, account, LOOM_SUM_PENDING);
    for (size_t i = 0; i < walker->width; i++) {
        inclusive[i] += walker->now[i] - since[i];
        exclusive[i] += pending[i];
        since[i] = walker->now[i];
        pending[i] = 0;
    }
    account_at(walker, account)->is_measured = true;
    account_at(walker, account)->until_ns = real_time(walker);
}

static int begin(struct loom_walker *walker, uint32_t name, bool is_call)
{
    size_t index = find_account(walker, name);
    if (index == LOOM_ABSENT || !loom_bytes_reserve(&walker->stack, sizeof(struct entry)))
        return -ENOMEM;
    struct loom_account *account = account_at(walker, index);
    entries(walker)[depth(walker)] = (struct entry){index, real_time(walker), !account->open};
    walker->stack.size += sizeof(struct entry);
    account->calls += is_call;
    if (account->open++ == 0) {
        memcpy(sum_of(walker, index, LOOM_SUM_SINCE), walker->now,
               walker->width * sizeof *walker->now);
        account->until_ns = real_time(walker);
    }
    return 0;
}

static int stray(struct loom_walker *walker, uint32_t name)
{
    if (name == LOOM_INNERMOST) {
        walker->stray_ends++;
        return 0;
    }
    size_t index = find_account(walker, name);
    if (index == LOOM_ABSENT)
        return -ENOMEM;
    account_at(walker, index)->stray_ends++;
    return 0;
}

static int end(struct loom_walker *walker, uint32_t name, bool is_checked)
{
    size_t count = depth(walker);
    size_t index = count ? entries(walker)[count - 1].account : LOOM_ABSENT;
    if (count && name != LOOM_INNERMOST && account_at(walker, index)->name != name)
        index = loom_map_get(&walker->by_name, name);
    if (index == LOOM_ABSENT || !account_at(walker, index)->open)
        return is_checked && !walker->forgives_ends ? stray(walker, name) : 0;

    struct loom_account *account = account_at(walker, index);
    struct entry *entry = &entries(walker)[count - 1];
    size_t above = 0;
    for (; entry->account != index; entry--)
        above++;
    if (walker->on_end)
        walker->on_end(walker->context, account->name, entry->begin_ns, real_time(walker));
    if (above)
        memmove(entry, entry + 1, above * sizeof *entry);
    walker->stack.size -= sizeof *entry;
    account->open--;
    settle(walker, index);
    return 0;
}

static void cut(struct loom_walker *walker)
{
    for (size_t i = 0; i < walker->accounts.count; i++)
        /* If no time has passed since its begin, nothing is known of it. */
        if (account_at(walker, i)->open && account_at(walker, i)->until_ns != real_time(walker))
            settle(walker, i);
}

static void advance(struct loom_walker *walker, const uint64_t *now)
{
    size_t count = depth(walker);
    uint64_t *pending =
        count ? sum_of(walker, entries(walker)[count - 1].account, LOOM_SUM_PENDING) : NULL;
    for (size_t i = 0; i < walker->width; i++) {
        uint64_t field = i ? now[i] : now[0] - walker->overhead_ns;
        if (pending)
            pending[i] += field - walker->now[i];
        walker->now[i] = field;
    }
}

int loom_walker_take(struct loom_walker *walker, enum loom_mark mark, uint32_t name,
                     const uint64_t *now)
{
    if (!walker->now && !(walker->now = calloc(walker->width, sizeof *walker->now)))
        return -ENOMEM;
    advance(walker, now);
    if (mark <= LOOM_MARK_RESUME)
        return begin(walker, name, mark == LOOM_MARK_BEGIN);
    if (mark != LOOM_MARK_CUT)
        return end(walker, name, mark == LOOM_MARK_CHECKED_END);
    cut(walker);
    return 0;
}

void loom_walker_add_unread(struct loom_walker *walker, uint64_t unread_ns)
{
    for (size_t i = 0; i < depth(walker); i++) {
        struct loom_account *account = account_at(walker, entries(walker)[i].account);
        if (entries(walker)[i].is_outermost)
            account->unread_ns[LOOM_SUM_INCLUSIVE] += unread_ns;
        if (i == depth(walker) - 1)
            account->unread_ns[LOOM_SUM_EXCLUSIVE] += unread_ns;
    }
}

void loom_walker_run_on(struct loom_walker *walker, uint64_t end_ns)
{
    if (!depth(walker))
        return;
    uint64_t unread_ns = end_ns - walker->overhead_ns - walker->now[0];
    size_t innermost = entries(walker)[depth(walker) - 1].account;
    loom_walker_add_unread(walker, unread_ns);
    *sum_of(walker, innermost, LOOM_SUM_PENDING) += unread_ns;
    walker->now[0] += unread_ns;
    cut(walker);
}

void loom_walker_add_calls(struct loom_walker *walker, uint64_t count)
{
    if (depth(walker))
        account_at(walker, entries(walker)[depth(walker) - 1].account)->calls += count;
}

static void lose_track(struct loom_walker *walker)
{
    for (size_t i = 0; i < depth(walker); i++) {
        struct entry entry = entries(walker)[i];
        struct loom_account *account = account_at(walker, entry.account);
        if (!walker->selected_until_ns || entry.begin_ns < walker->selected_until_ns)
            account->abandoned++;
        account->open = 0;
        memset(sum_of(walker, entry.account, LOOM_SUM_PENDING), 0,
               walker->width * sizeof *account->sums);
    }
    walker->stack.size = 0;
    walker->forgives_ends = true;
}

void loom_walker_rest(struct loom_walker *walker)
{
    lose_track(walker);
    loom_bytes_free(&walker->stack);
    free(walker->now);
    walker->now = NULL;
}

void loom_walker_reset(struct loom_walker *walker)
{
    walker->stray_ends = 0;
    LOOM_EACH(struct loom_account, account, walker->accounts) {
        *account = (struct loom_account){account->name, .open = account->open,
                                         .until_ns = account->until_ns, .sums = account->sums};
        memset(account->sums, 0, LOOM_SUM_SINCE * walker->width * sizeof *account->sums);
    }
}

void loom_walker_free(struct loom_walker *walker)
{
    loom_walker_rest(walker);
    LOOM_EACH(struct loom_account, account, walker->accounts)
        free(account->sums);
    loom_list_free(&walker->accounts);
    loom_map_free(&walker->by_name);
}
