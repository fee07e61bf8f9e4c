#include "workload/analysis/stacks/hotspots.h"

#include <stdlib.h>

#include "workload/base/keyed.h"

/* clang-format off */
LOOM_SCHEMA(loom_edge,
    LOOM_FIELD(1, UNSIGNED, loom_edge, function),
    LOOM_FIELD(2, UNSIGNED, loom_edge, own_weight),
    LOOM_FIELD(3, UNSIGNED, loom_edge, own_count),
    LOOM_FIELD(4, UNSIGNED, loom_edge, total_weight),
    LOOM_FIELD(5, UNSIGNED, loom_edge, outermost_count));

LOOM_SCHEMA(loom_relations,
    LOOM_ITEMS(1, loom_edge, loom_relations, callers),
    LOOM_ITEMS(2, loom_edge, loom_relations, callees),
    LOOM_ITEMS(3, loom_amount, loom_relations, lines),
    LOOM_FIELD(4, UNSIGNED, loom_relations, outermost_count));

LOOM_SCHEMA(loom_placed_sample,
    LOOM_FIELD(1, UNSIGNED, loom_placed_sample, time_ns),
    LOOM_FIELD(2, UNSIGNED, loom_placed_sample, weight),
    LOOM_FIELD(3, UNSIGNED, loom_placed_sample, task),
    LOOM_FIELD(4, UNSIGNED, loom_placed_sample, branch));

LOOM_SCHEMA(loom_placed_samples,
    LOOM_ITEMS(1, loom_placed_sample, loom_placed_samples, items));
/* clang-format on */

/* How a branch hangs together with others. Lists of branches end with 0, and those of leaves, which
 * count from 1, too. */
struct links {
    uint32_t child;
    uint32_t sibling;
    uint32_t namesake; /* the next branch of its function */
    uint32_t leaf;
    uint32_t sum;        /* an index */
    uint32_t outer_call; /* the nearest caller that is the same function, and an outermost call */
    bool is_outermost;   /* no caller, however far, is the same function */
    bool is_outermost_call; /* nor is any the same function under the same caller */
};

struct loom_hotspots {
    const struct loom_subset *subset;
    struct loom_stack_tree tree;
    struct links *links;
    uint32_t *next_leaves;
    struct loom_branches sums;
    struct loom_id_map sums_by_function;
    uint32_t *first_branches; /* for each sum */
};

static const struct loom_branch *branch_at(const struct loom_hotspots *hotspots, size_t index)
{
    return LOOM_AT(struct loom_branch, hotspots->tree.branches.items, index);
}

static bool link_branch(struct loom_hotspots *hotspots, uint32_t index)
{
    const struct loom_branch *branch = branch_at(hotspots, index);
    struct loom_branch *sum = loom_id_map_item(&hotspots->sums_by_function, branch->function,
                                               &hotspots->sums.items, sizeof *sum);
    if (!sum)
        return false;
    sum->function = branch->function;
    struct links *links = &hotspots->links[index];
    links->sum = (uint32_t)(sum - LOOM_AT(struct loom_branch, hotspots->sums.items, 0));
    links->namesake = hotspots->first_branches[links->sum];
    hotspots->first_branches[links->sum] = index;
    links->sibling = hotspots->links[branch->parent].child;
    hotspots->links[branch->parent].child = index;
    return true;
}

static bool is_within_same_call(const struct loom_hotspots *hotspots, uint32_t index)
{
    uint64_t caller = branch_at(hotspots, branch_at(hotspots, index)->parent)->function;
    for (uint32_t at = index; (at = hotspots->links[at].outer_call);) {
        uint64_t parent = branch_at(hotspots, at)->parent;
        if (parent && branch_at(hotspots, parent)->function == caller)
            return true;
    }
    return false;
}

/* `open` has for each function its innermost branch on the way from the root that is an outermost
 * call, or 0. */
static void enter(struct loom_hotspots *hotspots, uint32_t index, uint32_t *open)
{
    const struct loom_branch *branch = branch_at(hotspots, index);
    struct links *links = &hotspots->links[index];
    struct loom_branch *sum = LOOM_AT(struct loom_branch, hotspots->sums.items, links->sum);
    links->outer_call = open[links->sum];
    links->is_outermost = !links->outer_call;
    links->is_outermost_call = !is_within_same_call(hotspots, index);
    if (links->is_outermost_call)
        open[links->sum] = index;
    sum->is_called |= branch->is_called;
    sum->own_weight += branch->own_weight;
    sum->own_count += branch->own_count;
    sum->total_weight += links->is_outermost ? branch->total_weight : 0;
    sum->total_count += links->is_outermost ? branch->total_count : 0;
}

static void walk(struct loom_hotspots *hotspots, uint32_t *open)
{
    const struct links *links = hotspots->links;
    for (uint32_t at = links[0].child; at;) {
        enter(hotspots, at, open);
        uint32_t next = links[at].child;
        for (; at && !next; at = (uint32_t)branch_at(hotspots, at)->parent) {
            open[links[at].sum] = links[at].outer_call;
            next = links[at].sibling;
        }
        at = next;
    }
}

static bool add_up(struct loom_hotspots *hotspots)
{
    size_t count = hotspots->tree.branches.items.count;
    const struct loom_list *leaves = &hotspots->tree.leaves;
    uint32_t *open = calloc(count, sizeof *open);
    hotspots->links = calloc(count, sizeof(struct links));
    hotspots->first_branches = calloc(count, sizeof(uint32_t));
    hotspots->next_leaves = calloc(leaves->count + 1, sizeof(uint32_t));
    bool has_room = open && hotspots->links && hotspots->first_branches && hotspots->next_leaves;
    for (uint32_t i = 1; has_room && i < count; i++)
        has_room = link_branch(hotspots, i);
    for (uint32_t i = 1; has_room && i <= leaves->count; i++) {
        struct links *links = &hotspots->links[LOOM_AT(struct loom_leaf, *leaves, i - 1)->branch];
        hotspots->next_leaves[i] = links->leaf;
        links->leaf = i;
    }
    if (has_room)
        walk(hotspots, open);
    free(open);
    return has_room;
}

struct loom_hotspots *loom_hotspots_new(const struct loom_subset *subset, bool folds_inlined,
                                        struct loom_error *error)
{
    struct loom_hotspots *hotspots = calloc(1, sizeof *hotspots);
    if (hotspots && loom_stack_tree_build(&hotspots->tree, subset, folds_inlined) &&
        add_up(hotspots)) {
        hotspots->subset = subset;
        return hotspots;
    }
    loom_hotspots_free(hotspots);
    loom_fail_memory(error);
    return NULL;
}

void loom_hotspots_free(struct loom_hotspots *hotspots)
{
    if (!hotspots)
        return;
    loom_stack_tree_free(&hotspots->tree);
    free(hotspots->links);
    free(hotspots->next_leaves);
    loom_list_free(&hotspots->sums.items);
    loom_id_map_free(&hotspots->sums_by_function);
    free(hotspots->first_branches);
    free(hotspots);
}

const struct loom_branches *loom_hotspots_functions(const struct loom_hotspots *hotspots)
{
    return &hotspots->sums;
}

const struct loom_branches *loom_hotspots_tree(const struct loom_hotspots *hotspots)
{
    return &hotspots->tree.branches;
}

static uint32_t first_branch(const struct loom_hotspots *hotspots, uint64_t function)
{
    size_t sum = loom_id_map_get(&hotspots->sums_by_function, function);
    return sum == LOOM_ABSENT ? 0 : hotspots->first_branches[sum];
}

static bool add_amount(struct loom_list *amounts, struct loom_map *known, struct loom_amount more)
{
    struct loom_amount *amount =
        loom_keyed_item(known, loom_blend(loom_blend(0, more.id), more.line), amounts, sizeof more);
    if (amount)
        *amount = (struct loom_amount){more.id, more.line, amount->weight + more.weight,
                                       amount->count + more.count};
    return amount != NULL;
}

static bool add_call(const struct loom_hotspots *hotspots, uint32_t callee, uint64_t other,
                     struct loom_list *edges, struct loom_map *known)
{
    const struct loom_branch *branch = branch_at(hotspots, callee);
    uint64_t function = branch_at(hotspots, other)->function;
    struct loom_edge *edge = loom_keyed_item(known, function, edges, sizeof *edge);
    if (!edge)
        return false;
    edge->function = function;
    edge->own_weight += branch->own_weight;
    edge->own_count += branch->own_count;
    if (hotspots->links[callee].is_outermost_call) {
        edge->total_weight += branch->total_weight;
        edge->outermost_count += branch->own_count;
    }
    return true;
}

int loom_hotspots_relate(const struct loom_hotspots *hotspots, uint64_t function,
                         struct loom_relations *relations, struct loom_error *error)
{
    const struct links *links = hotspots->links;
    struct loom_list places = loom_subset_table(hotspots->subset)->names.places;
    struct loom_map callers = {0};
    struct loom_map callees = {0};
    struct loom_map lines = {0};
    bool has_room = true;
    for (uint32_t at = first_branch(hotspots, function); at; at = links[at].namesake) {
        const struct loom_branch *branch = branch_at(hotspots, at);
        relations->outermost_count += links[at].is_outermost ? branch->own_count : 0;
        if (branch->parent)
            has_room &= add_call(hotspots, at, branch->parent, &relations->callers, &callers);
        for (uint32_t child = links[at].child; child; child = links[child].sibling)
            has_room &= add_call(hotspots, child, child, &relations->callees, &callees);
        for (uint32_t i = links[at].leaf; i; i = hotspots->next_leaves[i]) {
            const struct loom_leaf *leaf = LOOM_AT(struct loom_leaf, hotspots->tree.leaves, i - 1);
            const struct loom_place *place = LOOM_AT(struct loom_place, places, leaf->place);
            struct loom_amount amount = {place->file, place->line, leaf->weight, leaf->count};
            has_room &= add_amount(&relations->lines, &lines, amount);
        }
    }
    loom_map_free(&callers);
    loom_map_free(&callees);
    loom_map_free(&lines);
    return has_room ? 0 : loom_fail_memory(error);
}

static bool add_callers(const struct loom_hotspots *hotspots, const struct loom_branch *start,
                        size_t depth, struct loom_stack_tree *callers)
{
    size_t index = 0;
    for (const struct loom_branch *at = start; index != LOOM_ABSENT; depth--) {
        struct loom_branch *caller = LOOM_AT(struct loom_branch, callers->branches.items, index);
        caller->function = at->function;
        caller->is_called |= at->is_called;
        caller->total_weight += start->total_weight;
        caller->own_count += start->own_count;
        caller->own_weight += at->parent ? 0 : start->total_weight;
        if (!depth || !at->parent)
            return true;
        at = branch_at(hotspots, at->parent);
        index = loom_stack_tree_child(callers, index, at->function);
    }
    return false;
}

/* The `total_count` of a branch that stays become its new index, plus one. */
static bool prune(struct loom_list all, uint64_t least_weight, struct loom_list *kept)
{
    LOOM_EACH(struct loom_branch, branch, all) {
        uint64_t parent = LOOM_AT(struct loom_branch, all, branch->parent)->total_count;
        if (kept->count && (!parent || branch->total_weight < least_weight))
            continue;
        struct loom_branch *copy = loom_list_add(kept, sizeof *copy);
        if (!copy)
            return false;
        *copy = *branch;
        copy->parent = parent ? parent - 1 : 0;
        branch->total_count = kept->count;
    }
    return true;
}

int loom_hotspots_callers(const struct loom_hotspots *hotspots, uint64_t function, size_t depth,
                          uint64_t least_weight, struct loom_branches *callers,
                          struct loom_error *error)
{
    const struct links *links = hotspots->links;
    struct loom_stack_tree all = {0};
    bool has_room = loom_list_add(&all.branches.items, sizeof(struct loom_branch));
    for (uint32_t at = first_branch(hotspots, function); at && has_room; at = links[at].namesake)
        if (links[at].is_outermost)
            has_room = add_callers(hotspots, branch_at(hotspots, at), depth, &all);
    has_room = has_room && prune(all.branches.items, least_weight, &callers->items);
    loom_stack_tree_free(&all);
    return has_room ? 0 : loom_fail_memory(error);
}

int loom_hotspots_place(const struct loom_hotspots *hotspots, size_t first, size_t most,
                        struct loom_placed_samples *samples, struct loom_error *error)
{
    struct loom_list all = loom_subset_samples(hotspots->subset);
    for (size_t i = first; i < all.count && i - first < most; i++) {
        const struct loom_stack_sample *sample = *LOOM_AT(const struct loom_stack_sample *, all, i);
        size_t leaf = loom_id_map_get(&hotspots->tree.leaves_by_stack, sample->stack);
        struct loom_placed_sample *placed = loom_list_add(&samples->items, sizeof *placed);
        if (!placed)
            return loom_fail_memory(error);
        *placed = (struct loom_placed_sample){
            sample->time_ns, sample->weight, sample->task,
            LOOM_AT(struct loom_leaf, hotspots->tree.leaves, leaf)->branch};
    }
    return 0;
}
