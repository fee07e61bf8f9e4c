#include "workload/symbols/demangle.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "workload/base/containers.h"

/* The C++ demangler takes some hundred bytes of stack for each byte of a symbol. */
#define MAX_MANGLED 8192

typedef int demangler(const char *, int, demangle_callbackref, void *);

struct output {
    char *name;
    size_t length;
    jmp_buf full;
};

static bool is_clone_word(const char *word, size_t length)
{
    static const char *const words[] = {"cold",       "part",  "isra", "constprop", "lto_priv",
                                        "localalias", "clone", "llvm", "__uniq",    "specialized"};
    for (size_t i = 0; i < LOOM_COUNT(words); i++)
        if (strlen(words[i]) == length && memcmp(words[i], word, length) == 0)
            return true;
    return false;
}

size_t loom_symbol_stem(const char *symbol)
{
    size_t stem = strcspn(symbol, "@");
    /* A number goes only with the word before it: f._omp_fn.0 and f._omp_fn.1 are different code.
     */
    for (size_t end = stem;;) {
        const char *dot = memrchr(symbol, '.', end);
        if (!dot || dot == symbol)
            return stem;
        size_t length = (size_t)(symbol + end - dot - 1);
        end = (size_t)(dot - symbol);
        if (is_clone_word(dot + 1, length))
            stem = end;
        else if (length == 0 || strspn(dot + 1, "0123456789") < length)
            return stem;
    }
}

/* Back references let a short symbol stand for a name of exponential length, and the demanglers
 * have no other way to be stopped. */
static void take_text(const char *text, size_t length, void *context)
{
    struct output *output = context;
    size_t room = LOOM_MAX_FUNCTION_NAME - 1 - output->length;
    size_t taken = length < room ? length : room;
    if (taken)
        memcpy(output->name + output->length, text, taken);
    output->length += taken;
    output->name[output->length] = '\0';
    if (length > room)
        longjmp(output->full, 1);
}

static bool run(demangler *demangle, int options, const char *symbol, char *name)
{
    struct output output = {.name = name};
    name[0] = '\0';
    if (setjmp(output.full))
        return true;
    return demangle(symbol, options, take_text, &output) && name[0];
}

/* gfortran writes __module_MOD_procedure. */
static bool demangle_fortran(const char *symbol, char *name)
{
    const char *mark = strncmp(symbol, "__", 2) == 0 ? strstr(symbol + 2, "_MOD_") : NULL;
    if (!mark || symbol[2] < 'a' || symbol[2] > 'z' || !mark[5])
        return false;
    return snprintf(name, LOOM_MAX_FUNCTION_NAME, "%.*s::%s", (int)(mark - symbol - 2), symbol + 2,
                    mark + 5) > 0;
}

bool loom_demangle(const char *symbol, char name[LOOM_MAX_FUNCTION_NAME])
{
    size_t length = loom_symbol_stem(symbol);
    if (symbol[0] == '_' && length < MAX_MANGLED) {
        char stem[MAX_MANGLED];
        memcpy(stem, symbol, length);
        stem[length] = '\0';
        /* Rust first: its legacy symbols are also valid C++ ones. Without the flag, the C++
         * demangler refuses every symbol of more than 1,024 bytes. */
        if (run(rust_demangle_callback, DMGL_NO_OPTS, stem, name) ||
            run(cplus_demangle_v3_callback,
                DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT, stem, name) ||
            demangle_fortran(stem, name))
            return true;
    }
    if (length >= LOOM_MAX_FUNCTION_NAME)
        length = LOOM_MAX_FUNCTION_NAME - 1;
    memcpy(name, symbol, length);
    name[length] = '\0';
    return false;
}
