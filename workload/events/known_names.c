/* The known names: all of them, and those that are nearest to a misspelt one. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/events/spelling.h"

#define MOST_SUGGESTIONS 3

struct search {
    char wanted[LOOM_MAX_NAME + 1];
    size_t count;
    struct {
        size_t distance;
        char name[LOOM_MAX_NAME + 1];
    } best[MOST_SUGGESTIONS + 1]; /* in order; the last is room for the one that drops out */
};

/* Letter case and the kind of separator make no difference to nearness. */
static void fold(char *folded, const char *name)
{
    size_t length = strnlen(name, LOOM_MAX_NAME);
    for (size_t i = 0; i < length; i++)
        folded[i] = (char)(strchr("_ .", name[i]) ? '-' : tolower((unsigned char)name[i]));
    folded[length] = '\0';
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours each cost 1. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows[3][LOOM_MAX_NAME + 1];
    size_t a_length = strlen(a);
    size_t b_length = strlen(b);
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] =
                smaller(smaller(row[j - 1], above[j]) + 1, above[j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = smaller(row[j], rows[(i + 1) % 3][j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

static size_t distance_to(const struct search *search, const char *name)
{
    char folded[LOOM_MAX_NAME + 1];
    fold(folded, name);
    size_t length = strlen(search->wanted);
    size_t farthest = 1 + length / 4;
    size_t distance = edit_distance(search->wanted, folded);
    if (distance <= farthest)
        return distance;
    /* Names that contain it come after every near miss. */
    return length >= 4 && strstr(folded, search->wanted) ? farthest + distance : SIZE_MAX;
}

static void consider(void *context, const struct loom_name *known)
{
    struct search *search = context;
    const char *name = known->name;
    size_t distance = distance_to(search, name);
    for (const char *const *alias = known->aliases; alias && *alias; alias++) {
        size_t alias_distance = distance_to(search, *alias);
        if (alias_distance < distance) {
            distance = alias_distance;
            name = *alias;
        }
    }
    if (distance == SIZE_MAX)
        return;

    size_t place = search->count;
    for (; place > 0 && search->best[place - 1].distance > distance; place--)
        search->best[place] = search->best[place - 1];
    search->best[place].distance = distance;
    snprintf(search->best[place].name, sizeof search->best[place].name, "%s", name);
    search->count = smaller(search->count + 1, MOST_SUGGESTIONS);
}

void loom_visit_names(struct loom_machine *machine, const char *wish,
                      const struct loom_visitor *visitor)
{
    loom_visit_generic(visitor);
    loom_visit_libpfm(visitor);
    loom_visit_sysfs(machine, visitor);
    loom_visit_papi(strcasestr(wish, "papi") != NULL, visitor);
    if (strchr(wish, ':'))
        loom_visit_tracepoints(machine, visitor);
}

void loom_suggest(struct loom_machine *machine, const char *name, char *text, size_t size)
{
    struct search search = {0};
    const char *bare = loom_after_prefix(name, "perf::");
    fold(search.wanted, bare ? bare : name);
    loom_visit_names(machine, name, &(struct loom_visitor){consider, &search});
    text[0] = '\0';
    for (size_t i = 0; i < search.count; i++)
        loom_append(text, size, "%s%s", i ? ", " : "", search.best[i].name);
}
