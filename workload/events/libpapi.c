#include "workload/events/libpapi.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "workload/base/text.h"

#define NEWEST_MAJOR 8
#define OLDEST_MAJOR 5
#define LAST_MINOR 7
#define LARGEST_WEIGHT (1 << 20)

static int (*get_event_info)(int code, struct loom_papi_info *info);

/* Its file name has the version in it, up to PAPI 5 often just the major one. Only a development
 * package adds a name without. */
static void *load(void)
{
    void *library = dlopen("libpapi.so", RTLD_LAZY | RTLD_LOCAL);
    for (int major = NEWEST_MAJOR; major >= OLDEST_MAJOR; major--) {
        for (int minor = LAST_MINOR; minor >= -1 && !library; minor--) {
            char name[48];
            snprintf(name, sizeof name, "libpapi.so.%d", major);
            if (minor >= 0)
                loom_append(name, sizeof name, ".%d", minor);
            library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
        }
    }
    return library;
}

/* It is never shut down, because that would end libpfm4 too, which the two of us share. */
static void start(void)
{
    void *library = load();
    int (*initialise)(int) = library ? (int (*)(int))dlsym(library, "PAPI_library_init") : NULL;
    /* It accepts only the version that it has, and has no way to tell it beforehand. */
    for (int major = NEWEST_MAJOR; initialise && major >= OLDEST_MAJOR; major--) {
        for (int minor = LAST_MINOR; minor >= 0 && !get_event_info; minor--) {
            int version = major << 24 | minor << 16;
            if (initialise(version) == version)
                get_event_info =
                    (int (*)(int, struct loom_papi_info *))dlsym(library, "PAPI_get_event_info");
        }
    }
}

int loom_libpapi_describe(uint32_t code, struct loom_papi_info *info)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (!get_event_info)
        return -ENOENT;
    return get_event_info((int)code, info) == 0 && info->count > 0 ? 0 : -EOPNOTSUPP;
}

/* A constant, or a weighted sum of the native events. */
struct value {
    int64_t constant;
    int64_t weights[LOOM_PAPI_MAX_TERMS];
    bool is_sum;
};

/* False if the result is no whole number, or too large. */
static bool calculate(int64_t *left, int64_t right, char operation)
{
    if (operation == '/' && (right == 0 || *left % right != 0))
        return false;
    *left = operation == '+'   ? *left + right
            : operation == '-' ? *left - right
            : operation == '*' ? *left * right
                               : *left / right;
    return *left <= LARGEST_WEIGHT && *left >= -LARGEST_WEIGHT;
}

static bool combine(struct value *left, struct value right, char operation)
{
    if (!left->is_sum && !right.is_sum)
        return calculate(&left->constant, right.constant, operation);
    if (operation == '*' && !left->is_sum) {
        struct value factor = *left;
        *left = right;
        right = factor;
    }
    bool adds = operation == '+' || operation == '-';
    if (!left->is_sum || right.is_sum != adds)
        return false;
    for (size_t i = 0; i < LOOM_PAPI_MAX_TERMS; i++)
        if (!calculate(&left->weights[i], adds ? right.weights[i] : right.constant, operation))
            return false;
    return true;
}

/* Such as "N0|N1|4|*|+|". */
static bool evaluate(const struct loom_papi_info *info, int64_t *weights)
{
    struct value stack[2 * LOOM_PAPI_MAX_TERMS];
    size_t depth = 0;
    char text[sizeof info->postfix];
    snprintf(text, sizeof text, "%s", info->postfix);
    char *rest = text;
    for (char *token; (token = strsep(&rest, "|"));) {
        uint64_t number;
        if (!*token)
            continue;
        if (strchr("+-*/", *token) && !token[1]) {
            if (depth < 2 || !combine(&stack[depth - 2], stack[depth - 1], *token))
                return false;
            depth--;
            continue;
        }
        bool is_event = *token == 'N';
        if (depth == LOOM_COUNT(stack) || !loom_parse_number(token + is_event, &number) ||
            number >= (is_event ? info->count : LARGEST_WEIGHT))
            return false;
        stack[depth] = (struct value){.constant = (int64_t)number, .is_sum = is_event};
        if (is_event)
            stack[depth].weights[number] = 1;
        depth++;
    }
    if (depth != 1 || !stack[0].is_sum)
        return false;
    memcpy(weights, stack[0].weights, sizeof stack[0].weights);
    return true;
}

bool loom_papi_weights(const struct loom_papi_info *info, int64_t weights[LOOM_PAPI_MAX_TERMS])
{
    const char *kind = info->derived;
    if (info->count > LOOM_PAPI_MAX_TERMS)
        return false;
    if (strcmp(kind, "DERIVED_POSTFIX") == 0 || strcmp(kind, "DERIVED_INFIX") == 0)
        return evaluate(info, weights);

    int64_t others = (strcmp(kind, "DERIVED_ADD") == 0) - (strcmp(kind, "DERIVED_SUB") == 0);
    for (size_t i = 0; i < LOOM_PAPI_MAX_TERMS; i++)
        weights[i] = i == 0 ? 1 : i < info->count ? others : 0;
    return others || strcmp(kind, "NOT_DERIVED") == 0 || strcmp(kind, "DERIVED_CMPD") == 0;
}
