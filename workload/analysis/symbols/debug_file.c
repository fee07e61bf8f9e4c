#include "workload/analysis/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "workload/analysis/symbols/elf_file.h"

#define SYSTEM_FOLDER "/usr/lib/debug"
#define MAX_BUILD_ID 64

struct search {
    const char *root;
    const void *id;
    ssize_t id_size;  /* 0 or less if there is no build id */
    const char *link; /* the name in .gnu_debuglink, or NULL */
    GElf_Word checksum;
    Elf *elf; /* the result. Once there is one, further tries do nothing. */
    char path[PATH_MAX];
};

static uint32_t checksum_of(Elf *elf)
{
    size_t size = 0;
    const void *bytes = elf_rawfile(elf, &size);
    return (uint32_t)crc32_z(0, bytes, size);
}

static bool is_wanted(const struct search *search, Elf *elf)
{
    /* A link may lead back to the stripped binary, which has the right build id too. */
    if (!loom_elf_section(elf, ".debug_info") && !loom_elf_section(elf, ".zdebug_info") &&
        !loom_elf_section(elf, ".debug_str") &&
        (!loom_elf_section(elf, ".symtab") || loom_elf_section(elf, ".text")))
        return false;
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    if (size > 0 && search->id_size > 0)
        return size == search->id_size && memcmp(id, search->id, (size_t)size) == 0;
    return search->link && checksum_of(elf) == search->checksum;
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
    const char *roots[] = {path[0] == '/' ? search->root : NULL, ""};
    for (size_t i = 0; i < LOOM_COUNT(roots) && !search->elf; i++) {
        if (!roots[i] || snprintf(search->path, PATH_MAX, "%s%s", roots[i], path) >= PATH_MAX)
            continue;
        Elf *elf = loom_elf_open(search->path);
        if (elf && is_wanted(search, elf))
            search->elf = elf;
        else
            elf_end(elf);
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

Elf *loom_debug_file_find(Elf *binary, const char *path, const char *root, char found[PATH_MAX])
{
    struct search search = {.root = root};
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
        memcpy(found, search.path, PATH_MAX);
    return search.elf;
}

Elf *loom_debug_file_find_shared(Dwarf *dwarf, const char *path, const char *root)
{
    struct search search = {.root = root};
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
    return search.elf;
}
