#include "workload/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "workload/symbols/elf_file.h"

#define SYSTEM_FOLDER "/usr/lib/debug"
#define MAX_BUILD_ID 64

struct search {
    struct loom_debug_source *source;
    bool (*holds_unit)(void *context, Elf *elf, const char *path); /* or else by what follows */
    void *context;
    const void *id;
    ssize_t id_size;  /* 0 or less if there is no build id */
    const char *link; /* the name in .gnu_debuglink, or NULL */
    GElf_Word checksum;
    Elf *elf; /* the result. Once there is one, further tries do nothing. */
    char path[PATH_MAX];
    char refusal[PATH_MAX + 64]; /* of the first file that was there, and was of no use */
};

void loom_debug_complain(struct loom_debug_source *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!source->problem && vasprintf(&source->problem, format, arguments) < 0)
        source->problem = NULL;
    va_end(arguments);
}

void loom_debug_source_free(struct loom_debug_source *source)
{
    free(source->path);
    free(source->root);
    free(source->debug_path);
    free(source->problem);
}

static uint32_t checksum_of(Elf *elf)
{
    size_t size = 0;
    const void *bytes = elf_rawfile(elf, &size);
    return (uint32_t)crc32_z(0, bytes, size);
}

/* A link may lead back to the stripped binary, which has the right build id too. */
static bool is_stripped(Elf *elf)
{
    return !loom_elf_section(elf, ".debug_info") && !loom_elf_section(elf, ".zdebug_info") &&
           !loom_elf_section(elf, ".debug_str") &&
           (!loom_elf_section(elf, ".symtab") || loom_elf_section(elf, ".text"));
}

static bool is_same_build(const struct search *search, Elf *elf)
{
    if (search->holds_unit)
        return search->holds_unit(search->context, elf, search->path);
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    if (size > 0 && search->id_size > 0)
        return size == search->id_size && memcmp(id, search->id, (size_t)size) == 0;
    return search->link && checksum_of(elf) == search->checksum;
}

static void try_file(struct search *search)
{
    errno = 0;
    Elf *elf = loom_elf_open(search->path);
    const char *refusal = NULL;
    if (!elf && errno == EACCES && access(search->path, F_OK) == 0)
        refusal = "is not readable for this user";
    if (elf && (search->holds_unit || !is_stripped(elf))) {
        if (is_same_build(search, elf)) {
            search->elf = elf;
            return;
        }
        refusal = "is of another build";
    }
    elf_end(elf);
    if (refusal && !search->refusal[0])
        snprintf(search->refusal, sizeof search->refusal, "%s %s", search->path, refusal);
}

/* Tries a path under the root, and then as it is. */
__attribute__((format(printf, 2, 3))) static void try_path(struct search *search,
                                                           const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX)
        return;
    const char *roots[] = {path[0] == '/' ? search->source->root : NULL, ""};
    for (size_t i = 0; i < LOOM_COUNT(roots) && !search->elf; i++) {
        if (roots[i] && snprintf(search->path, PATH_MAX, "%s%s", roots[i], path) < PATH_MAX)
            try_file(search);
    }
}

/* Tries `name` in each folder of debug files. */
static void try_folders(struct search *search, const char *name)
{
    const char *folders = secure_getenv("PERFLOOM_DEBUG_PATH");
    while (folders && *folders) {
        size_t length = strcspn(folders, ":");
        if (length)
            try_path(search, "%.*s/%s", (int)length, folders, name);
        folders += length + (folders[length] == ':');
    }
    try_path(search, SYSTEM_FOLDER "/%s", name);
}

static void try_build_id(struct search *search)
{
    if (search->id_size < 2 || search->id_size > MAX_BUILD_ID)
        return;
    char digits[2 * MAX_BUILD_ID + 1], name[sizeof digits + 32];
    for (ssize_t i = 0; i < search->id_size; i++)
        snprintf(digits + 2 * i, 3, "%02x", ((const uint8_t *)search->id)[i]);
    snprintf(name, sizeof name, ".build-id/%.2s/%s.debug", digits, digits + 2);
    try_folders(search, name);
}

/* With the last slash. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

static const char *last_name(const char *path)
{
    return path + folder_length(path);
}

/* `name` is the file that is missing if none was seen, or NULL if that is nothing to tell. */
static Elf *conclude(const struct search *search, const char *name)
{
    if (!search->elf && search->refusal[0])
        loom_debug_complain(search->source, "%s. Provide the file that was built with it.",
                            search->refusal);
    else if (!search->elf && name)
        loom_debug_complain(search->source,
                            "%s was not found. Put it beside the binary, or name its folder in "
                            "PERFLOOM_DEBUG_PATH, and record again.",
                            name);
    return search->elf;
}

Elf *loom_debug_file_find(struct loom_debug_source *source, Elf *binary)
{
    const char *path = source->path;
    struct search search = {source};
    search.id_size = dwelf_elf_gnu_build_id(binary, &search.id);
    search.link = dwelf_elf_gnu_debuglink(binary, &search.checksum);
    try_build_id(&search);
    char beside[PATH_MAX];
    if (search.link && snprintf(beside, sizeof beside, "%.*s%s", folder_length(path), path,
                                search.link) < PATH_MAX) {
        try_path(&search, "%s", beside);
        try_path(&search, "%.*s.debug/%s", folder_length(path), path, search.link);
        try_folders(&search, beside);
        try_folders(&search, search.link);
    }
    if (search.elf)
        source->debug_path = strdup(search.path);
    /* Every binary of a distribution has a link to a file that is not installed. */
    return conclude(&search, NULL);
}

Elf *loom_debug_file_find_shared(struct loom_debug_source *source, Dwarf *dwarf)
{
    const char *path = source->debug_path ? source->debug_path : source->path;
    struct search search = {source};
    const char *name;
    search.id_size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &search.id);
    if (search.id_size <= 0)
        return NULL;
    try_build_id(&search);
    char real[PATH_MAX];
    if (name[0] == '/') {
        try_path(&search, "%s", name);
    } else {
        try_path(&search, "%.*s%s", folder_length(path), path, name);
        if (realpath(path, real)) /* The entries of .build-id are often symbolic links. */
            try_path(&search, "%.*s%s", folder_length(real), real, name);
    }
    const char *tail = strstr(name, ".dwz/");
    if (tail)
        try_folders(&search, tail);
    try_path(&search, "%.*s%s", folder_length(source->path), source->path, last_name(name));
    try_folders(&search, last_name(name));
    return conclude(&search, name);
}

static void try_packages(struct search *search)
{
    const struct loom_debug_source *source = search->source;
    char name[PATH_MAX];
    try_path(search, "%s.dwp", source->path);
    if (source->debug_path)
        try_path(search, "%s.dwp", source->debug_path);
    if (snprintf(name, sizeof name, "%s.dwp", source->path) < PATH_MAX) {
        try_folders(search, name);
        try_folders(search, last_name(name));
    }
}

/* A build tree may have moved, or the compiler may have been told to give it another name. Then
 * some end of the recorded path is right, from some folder above the binary. */
static void try_end(struct search *search, const char *end)
{
    const char *path = search->source->path;
    for (int length = folder_length(path); length > 0 && !search->elf; length--)
        if (path[length - 1] == '/')
            try_path(search, "%.*s%s", length, path, end);
    try_folders(search, end);
    try_path(search, "%s", end);
}

Elf *loom_debug_file_find_split(struct loom_debug_source *source, const char *folder,
                                const char *name,
                                bool (*holds_unit)(void *context, Elf *elf, const char *path),
                                void *context)
{
    struct search search = {source, holds_unit, context};
    bool had_problem = source->problem != NULL;
    bool is_whole = name[0] == '/' || !folder;
    char recorded[PATH_MAX];
    snprintf(recorded, sizeof recorded, "%s%s%s", is_whole ? "" : folder, is_whole ? "" : "/",
             name);
    try_path(&search, "%s", recorded);
    try_packages(&search);
    for (const char *end = recorded; *end && !search.elf; end += strcspn(end, "/")) {
        end += strspn(end, "/");
        try_end(&search, end);
    }
    if (search.elf && !had_problem) { /* It was that of a file which is not needed. */
        free(source->problem);
        source->problem = NULL;
    }
    return conclude(&search, recorded);
}
