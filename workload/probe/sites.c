#include "workload/probe/sites.h"

#include <locale.h>

#include "workload/probe/costs.h"
#include "workload/probe/native_cost.h"

struct question {
    struct loom_marker *marker;
    const void *function;
    uintptr_t site;
    size_t answer;
};

/* The program itself is never unloaded. */
static void forget_stale(struct loom_marker *marker)
{
    unsigned tag_epoch = atomic_load(&loom_tag_epoch);
    unsigned epoch = tag_epoch + atomic_load(&loom_library_epoch);
    if (marker->site_epoch == epoch)
        return;
    struct loom_map kept = {0};
    LOOM_EACH_ENTRY(entry, marker->sites)
        if (marker->tag_epoch == tag_epoch && (entry->value_plus_one - 1) & LOOM_SITE_IS_OF_PROGRAM)
            loom_map_set(&kept, entry->key, entry->value_plus_one - 1);
    loom_map_free(&marker->sites);
    marker->sites = kept;
    marker->tag_epoch = tag_epoch;
    marker->site_epoch = epoch;
}

/* This may wait for the loader, and so must not keep a fork waiting. Without libiberty, it calls
 * the program's malloc(), which may be instrumented. */
static loom_tag find_tag(struct loom_marker *marker, const void *function)
{
    struct loom_symbol symbol;
    uintptr_t busy_sp = marker->busy_sp;
    loom_marker_release(marker);
    loom_calibrate_native();
    loom_this_thread = (struct loom_thread_state){.is_in_registry = true};
    loom_symbol_find((uintptr_t)function, &symbol);
    loom_this_thread = (struct loom_thread_state){marker};
    /* In another locale, fnmatch() allocates. */
    locale_t locale = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    loom_tag tag = loom_calls_tag(&(struct loom_label){.text = symbol.name,
                                                       .file = symbol.file,
                                                       .kind = LOOM_LABEL_NATIVE,
                                                       .call_type = LOOM_CALL_NATIVE});
    uselocale(locale);
    loom_marker_hold(marker);
    marker->busy_sp = busy_sp;
    return tag;
}

/* What holds for all of a function's sites is kept under the site 0. */
static void answer(void *argument)
{
    struct question *question = argument;
    struct loom_marker *marker = question->marker;
    const void *function = question->function;
    forget_stale(marker);
    bool is_settled = loom_libraries_are_settled();
    question->answer = loom_map_get(&marker->sites, loom_site_key(function, question->site));
    if (question->answer != LOOM_ABSENT)
        return;
    size_t known = loom_map_get(&marker->sites, loom_site_key(function, 0));
    struct loom_object object;
    if (known == LOOM_ABSENT) {
        known = find_tag(marker, function);
        if (loom_object_find((uintptr_t)function, &object) && !object.name[0])
            known |= LOOM_SITE_IS_OF_PROGRAM;
        if (is_settled || known & LOOM_SITE_IS_OF_PROGRAM)
            loom_map_set(&marker->sites, loom_site_key(function, 0), known);
    }
    bool is_found = loom_object_find(question->site, &object);
    if (is_found && loom_object_function_start(&object, question->site) == (uintptr_t)function)
        known |= LOOM_SITE_IS_OWN_CODE;
    if (!is_found || object.name[0])
        known &= ~LOOM_SITE_IS_OF_PROGRAM;
    if (is_settled || known & LOOM_SITE_IS_OF_PROGRAM)
        loom_map_set(&marker->sites, loom_site_key(function, question->site), known);
    question->answer = known;
}

size_t loom_site_of(struct loom_marker *marker, const void *function, uintptr_t site)
{
    struct question question = {marker, function, site, loom_known_site(marker, function, site)};
    if (question.answer == LOOM_ABSENT)
        loom_aside_at_cost(marker, answer, &question);
    return question.answer;
}

void loom_site_presume(struct loom_marker *marker, const void *function, loom_tag tag)
{
    forget_stale(marker);
    loom_map_set(&marker->sites, loom_site_key(function, 0), tag | LOOM_SITE_IS_OF_PROGRAM);
}
