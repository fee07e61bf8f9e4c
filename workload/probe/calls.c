#include "workload/probe/calls.h"

#include <errno.h>

#include "workload/probe/filter.h"
#include "workload/probe/frames.h"

unsigned loom_calls_wishes(void)
{
    struct loom_marker *marker = loom_marker();
    if (!marker || !loom_marker_hold(marker))
        return 0;
    unsigned wishes = 0;
    for (unsigned bits = loom_tracing(); bits; bits &= bits - 1)
        wishes |=
            LOOM_WISH_CALLS |
            (loom_sessions[loom_lowest(bits)]->settings.calls.has_c_calls ? LOOM_WISH_C_CALLS : 0);
    loom_marker_release(marker);
    return wishes;
}

loom_tag loom_calls_tag(const struct loom_label *function)
{
    struct loom_marker *marker = loom_marker();
    if (!marker || !loom_marker_hold(marker))
        return 0;
    int saved = errno;
    loom_tag tag = 0;
    for (unsigned bits = atomic_load(&loom_active_probes); bits; bits &= bits - 1) {
        const struct loom_call_settings *settings =
            &loom_sessions[loom_lowest(bits)]->settings.calls;
        if (settings->is_wanted && loom_filter_passes(settings, function))
            tag |= 1U << loom_lowest(bits);
    }
    if (tag)
        tag |= loom_label_intern(function).id << 8;
    loom_marker_release(marker);
    errno = saved;
    return tag;
}

static inline void push(struct loom_marker *marker, const void *key, loom_tag tag, bool is_python,
                        enum loom_mark kind)
{
    if (LOOM_RARELY(marker->depth == marker->room) && !loom_shadow_stack_grow(marker))
        return;
    struct loom_call *call = &marker->calls[marker->depth];
    call->key = key;
    call->sp = UINTPTR_MAX;
    call->tag = tag;
    call->is_python = is_python;
    loom_shadow_stack_add(marker, kind);
}

static inline bool is_current(const struct loom_marker *marker, uint64_t stack)
{
    return LOOM_MOSTLY(marker && marker->stack == stack &&
                       marker->epoch ==
                           atomic_load_explicit(&loom_stack_epoch, memory_order_relaxed));
}

__attribute__((flatten)) bool loom_calls_enter(const void *key, loom_tag tag, bool is_python,
                                               uint64_t stack)
{
    struct loom_marker *marker = loom_own_marker();
    if (!is_current(marker, stack))
        return false;
    if (loom_marker_hold(marker)) {
        if (LOOM_MOSTLY(marker->depth) &&
            LOOM_RARELY(marker->calls[marker->depth - 1].sp < LOOM_CALLERS_SP()))
            loom_frames_leave_below(marker, LOOM_CALLERS_SP());
        push(marker, key, tag, is_python, LOOM_MARK_CALL);
        loom_marker_release(marker);
    }
    return true;
}

/* Native functions above it were left unseen. */
__attribute__((noinline)) static bool leave_below(struct loom_marker *marker, const void *key)
{
    size_t depth = marker->depth;
    while (depth && marker->calls[depth - 1].key != key && !marker->calls[depth - 1].is_python)
        depth--;
    if (!depth || marker->calls[depth - 1].key != key)
        return false;
    while (marker->depth >= depth)
        loom_shadow_stack_pop(marker);
    return true;
}

static inline bool leave(struct loom_marker *marker, const void *key)
{
    if (!loom_marker_hold(marker))
        return true;
    bool is_on_top = LOOM_MOSTLY(marker->depth && marker->calls[marker->depth - 1].key == key);
    if (is_on_top)
        loom_shadow_stack_pop(marker);
    bool has_left = is_on_top || leave_below(marker, key);
    loom_marker_release(marker);
    return has_left;
}

__attribute__((flatten)) bool loom_calls_leave(const void *key, uint64_t stack)
{
    struct loom_marker *marker = loom_own_marker();
    return is_current(marker, stack) && leave(marker, key);
}

/* Where `key` is among the calls of `live` from `first` to `end`. Otherwise `end`. */
static size_t find(const struct loom_live_call *live, size_t first, size_t end, const void *key)
{
    while (first < end && live[first].key != key)
        first++;
    return first;
}

/* Returns how many of the shadow stack's calls may stay, and in `matched` how many of `live` those
 * are. One that was not recorded may have returned unseen, with others above it since. If no event
 * was missed, it gives its match up to a recorded one of the same key. */
static size_t match(const struct loom_marker *marker, const struct loom_live_call *live,
                    size_t count, bool saw_everything, size_t *matched)
{
    size_t kept = 0;
    size_t certain = 0;
    bool follows_match = true;
    for (size_t i = 0; i < marker->depth; i++) {
        const struct loom_call *call = &marker->calls[i];
        if (call->is_python) {
            bool is_next = *matched < count && live[*matched].key == call->key;
            if (!is_next && call->lanes && saw_everything)
                *matched = find(live, certain, *matched, call->key);
            follows_match = *matched < count && live[*matched].key == call->key;
            if (!follows_match && call->lanes)
                break;
            *matched += follows_match;
            certain = call->lanes ? *matched : certain;
        }
        kept = follows_match ? i + 1 : kept;
    }
    return kept;
}

/* If recorded calls are gone though no event was missed, the thread has switched to another stack,
 * as greenlets do. It then resumes the calls of that stack. Otherwise those began unrecorded. */
void loom_calls_reconcile(const struct loom_live_call *live, size_t count, uint64_t stack)
{
    struct loom_marker *marker = loom_marker();
    if (!marker || !loom_marker_hold(marker))
        return;
    unsigned epoch = atomic_load(&loom_stack_epoch);
    bool saw_everything = marker->epoch == epoch;
    size_t matched = 0;
    size_t kept = match(marker, live, count, saw_everything, &matched);
    while (marker->depth > kept) {
        const struct loom_call *gone = &marker->calls[marker->depth - 1];
        marker->has_switched |= saw_everything && gone->is_python && gone->lanes;
        loom_shadow_stack_pop(marker);
    }
    bool resumes = saw_everything && marker->has_switched;
    for (size_t i = matched; i < count; i++)
        push(marker, live[i].key, resumes ? live[i].tag : 0, true, LOOM_MARK_RESUMED_CALL);
    marker->epoch = epoch;
    marker->stack = stack;
    loom_marker_release(marker);
}

void loom_calls_note(enum loom_mark kind, const char *name, uint64_t value, const char *text)
{
    struct loom_marker *marker = loom_marker();
    if (!marker || !loom_marker_hold(marker))
        return;
    int saved = errno;
    struct loom_step note = {kind, name ? loom_name_id(&marker->names, name) : 0, value, text};
    if (kind == LOOM_MARK_TEXT && value > LOOM_MAX_NOTE)
        note.value = LOOM_MAX_NOTE;
    for (unsigned bits = atomic_load(&loom_active_probes); bits; bits &= bits - 1) {
        struct loom_lane *lane = loom_marker_lane(marker, loom_lowest(bits));
        if (lane)
            loom_lane_note(lane, &note);
    }
    loom_marker_release(marker);
    errno = saved;
}
