#include "workload/stacks/names.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/stacks/image.h"
#include "workload/symbols/binary.h"
#include "workload/symbols/kernel.h"

/* Each tally repeats the notes. */
#define MOST_FILE_NOTES 16
#define NOTE_BYTES 2048

void loom_names_note(struct loom_names *names, const char *text)
{
    LOOM_EACH(char *, note, names->notes)
        if (strcmp(*note, text) == 0)
            return;
    loom_strings_add(&names->notes, text, NOTE_BYTES);
}

__attribute__((format(printf, 2, 3))) static void note_file(struct loom_names *names,
                                                            const char *format, ...)
{
    char text[NOTE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    loom_names_note(names, names->notes.count < MOST_FILE_NOTES
                               ? text
                               : "Further files lack names or debug information too.");
}

static uint32_t module_named(struct loom_names *names, const char *name)
{
    return loom_intern_module(&names->table, (struct loom_module){.path = (char *)name});
}

static void note_hidden_kernel(struct loom_names *names)
{
    char level[8], text[256];
    loom_read_text(AT_FDCWD, level, sizeof level, "/proc/sys/kernel/kptr_restrict");
    const char *need = geteuid() ? "root, or CAP_SYSLOG" : "CAP_SYSLOG, and /proc/kallsyms";
    if (level[0] == '2')
        need = geteuid() ? "root, and the sysctl kernel.kptr_restrict below 2"
                         : "the sysctl kernel.kptr_restrict below 2";
    snprintf(text, sizeof text,
             "The kernel hides its addresses from this user, so its functions are all [kernel]. "
             "Their names need %s.",
             need);
    loom_names_note(names, text);
}

static struct loom_function kernel_function(struct loom_names *names, uint64_t address)
{
    if (!names->has_read_kernel) {
        names->has_read_kernel = true;
        names->kernel = loom_kernel_symbols_read("/proc/kallsyms");
        if (!names->kernel)
            note_hidden_kernel(names);
    }
    const char *module = NULL;
    const char *name =
        names->kernel ? loom_kernel_symbols_find(names->kernel, address, &module) : NULL;
    char bracketed[128];
    snprintf(bracketed, sizeof bracketed, "[%s]", name && module ? module : "kernel");
    return (struct loom_function){0, (char *)(name ? name : "[kernel]"), LOOM_CODE_KERNEL,
                                  module_named(names, bracketed)};
}

static struct loom_function jit_function(struct loom_names *names,
                                         const struct loom_code_address *code_address,
                                         char text[LOOM_MAX_FUNCTION_NAME])
{
    bool is_python = code_address->code == LOOM_CODE_PYTHON;
    snprintf(text, LOOM_MAX_FUNCTION_NAME, "%s",
             !code_address->name
                 ? "[unnamed JIT code]"
                 : code_address->name + (is_python ? strlen(LOOM_PYTHON_PREFIX) : 0));
    char *file = is_python ? strchr(text, ':') : NULL;
    if (file)
        *file++ = '\0';
    return (struct loom_function){0, text, code_address->code,
                                  module_named(names, is_python ? "[python]" : "[jit]"),
                                  loom_intern_file(&names->table, file)};
}

static void open_image(struct loom_names *names, struct loom_image *image)
{
    image->module = loom_intern_module(
        &names->table,
        (struct loom_module){0, image->path, image->build_id[0] ? image->build_id : NULL});
    if (image->fd >= 0)
        image->binary = loom_binary_open(dup(image->fd), image->path, image->root);
    else if (image->code == ENOENT && image->path[0] == '/')
        note_file(names,
                  "%.600s was removed or replaced before it could be read, or its process had "
                  "ended in a root of its own, so it has no names and its stacks may be cut.",
                  image->path);
    else if (image->path[0] == '/')
        note_file(names,
                  "%.600s could not be read (%s), so it has no names and its stacks may be "
                  "cut.",
                  image->path, strerror(image->code));
    if (image->is_foreign)
        loom_names_note(names, "32-bit programs are not unwound: their stacks are cut.");
}

static bool starts_thread(const char *name)
{
    static const char *const starts[] = {"main", "start_thread", "runtime.goexit",
                                         "runtime.goexit.abi0"};
    for (size_t i = 0; i < LOOM_COUNT(starts); i++)
        if (strcmp(name, starts[i]) == 0)
            return true;
    return false;
}

static size_t describe_native(struct loom_names *names, struct loom_code_address *code_address,
                              uint32_t *places)
{
    struct loom_stack_table *table = &names->table;
    struct loom_image *image = code_address->image;
    if (!image->module)
        open_image(names, image);
    struct loom_scope_line lines[LOOM_MAX_INLINED] = {{0}};
    size_t count =
        image->binary ? loom_binary_describe(image->binary, code_address->address, lines) : 1;
    if (image->binary && !loom_image_is_intact(image)) {
        note_file(names,
                  "%.600s was overwritten while it was being read, so some of its functions "
                  "have no names. Remove such a file before writing it again.",
                  image->path);
        loom_binary_close(image->binary);
        image->binary = NULL;
        lines[0] = (struct loom_scope_line){0};
        count = 1;
    }
    if (image->binary && !image->has_told && loom_binary_problem(image->binary)) {
        image->has_told = true;
        note_file(names,
                  "Debug information of %.600s could not be read, so lines or inlined functions "
                  "are missing: %s",
                  image->path, loom_binary_problem(image->binary));
    }
    if (image->is_from_memory && !lines[0].function)
        note_file(
            names,
            "%.600s was read from its process's memory, as the file was out of reach, so only "
            "its exported functions have names.%s",
            image->path, geteuid() ? " Keep the file or a descriptor of it, or run as root." : "");
    code_address->starts_thread = lines[0].function && starts_thread(lines[0].function);

    char unnamed[320];
    snprintf(unnamed, sizeof unnamed, "%.255s+%#" PRIx64, basename(image->path),
             code_address->function_start);
    for (size_t i = 0; i < count; i++) {
        const struct loom_scope_line *line = &lines[i];
        struct loom_function function = {0,
                                         line->function ? (char *)line->function : unnamed,
                                         LOOM_CODE_NATIVE,
                                         image->module,
                                         loom_intern_file(table, line->function_file),
                                         line->function_line};
        struct loom_place place = {0, loom_intern_function(table, function),
                                   loom_intern_file(table, line->file), line->line, i > 0};
        places[i] = loom_intern_place(table, place);
    }
    return count;
}

static uint32_t describe_other(struct loom_names *names,
                               const struct loom_code_address *code_address)
{
    char text[LOOM_MAX_FUNCTION_NAME];
    struct loom_function function = {.name = "[unknown]"};
    if (code_address->code == LOOM_CODE_KERNEL)
        function = kernel_function(names, code_address->address);
    else if (code_address->code != LOOM_CODE_NATIVE)
        function = jit_function(names, code_address, text);
    bool may_change = code_address->code == LOOM_CODE_JIT && !code_address->name;
    uint32_t id = (may_change ? loom_add_function : loom_intern_function)(&names->table, function);
    return loom_intern_place(&names->table, (struct loom_place){0, id, function.file});
}

bool loom_names_describe(struct loom_names *names, struct loom_code_address *code_address)
{
    if (code_address->place_count)
        return true;
    uint32_t places[LOOM_MAX_INLINED];
    size_t count = 1;
    if (code_address->image)
        count = describe_native(names, code_address, places);
    else
        places[0] = describe_other(names, code_address);
    code_address->places = count ? malloc(count * sizeof *places) : NULL;
    if (!code_address->places)
        return false;
    memcpy(code_address->places, places, count * sizeof *places);
    code_address->place_count = (uint32_t)count;
    return true;
}

bool loom_names_replace(struct loom_names *names, const struct loom_code_address *unnamed,
                        struct loom_code_address *named, struct loom_bytes *out)
{
    if (!loom_names_describe(names, named))
        return false;
    const struct loom_stack_names *all = &names->table.names;
    const struct loom_place *places = all->places.items;
    struct loom_function function =
        *LOOM_AT(struct loom_function, all->functions, places[named->places[0]].function);
    function.id = places[unnamed->places[0]].function;
    loom_put_record(out, LOOM_RECORD_STACK_NAMES, &loom_stack_names_schema,
                    &(struct loom_stack_names){.functions = {&function, 1}});
    return true;
}
