#include "workload/probe/objects.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

/* Version 1, and the usual encodings of the pointer, the count and the table that follow. */
static const uint8_t unwind_index_head[] = {1, 0x1b, 0x03, 0x3b};

struct visit {
    bool (*visit)(const struct loom_object *object, void *context);
    void *context;
};

static int pass_on(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    const struct visit *visit = argument;
    struct loom_object object = {info->dlpi_name, info->dlpi_addr, info->dlpi_phdr,
                                 info->dlpi_phnum};
    return visit->visit(&object, visit->context);
}

void loom_objects_visit(bool (*visit)(const struct loom_object *object, void *context),
                        void *context)
{
    dl_iterate_phdr(pass_on, &(struct visit){visit, context});
}

struct search {
    uintptr_t address;
    struct loom_object *found;
};

static bool has_address(const struct loom_object *object, void *argument)
{
    const struct search *search = argument;
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        if (segment->p_type == PT_LOAD &&
            search->address - object->base - segment->p_vaddr < segment->p_memsz) {
            *search->found = *object;
            return true;
        }
    }
    return false;
}

static bool find_slowly(uintptr_t address, struct loom_object *object)
{
    object->segments = NULL;
    loom_objects_visit(has_address, &(struct search){address, object});
    return object->segments != NULL;
}

#if __GLIBC_PREREQ(2, 35)

/* NOLINTBEGIN(performance-no-int-to-ptr) */
bool loom_object_find(uintptr_t address, struct loom_object *object)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    *object = (struct loom_object){found.dlfo_link_map->l_name, found.dlfo_link_map->l_addr};
    const Elf64_Ehdr *head = found.dlfo_map_start;
    if (!object->name[0]) {
        object->segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
        object->segment_count = getauxval(AT_PHNUM);
    } else if (memcmp(head->e_ident, ELFMAG, SELFMAG) == 0 && head->e_phoff == sizeof *head) {
        object->segments = (const Elf64_Phdr *)(head + 1);
        object->segment_count = head->e_phnum;
    }
    return object->segments || find_slowly(address, object);
}
/* NOLINTEND(performance-no-int-to-ptr) */

#else

bool loom_object_find(uintptr_t address, struct loom_object *object)
{
    return find_slowly(address, object);
}

#endif

const Elf64_Phdr *loom_object_segment(const struct loom_object *object, uint32_t type)
{
    for (size_t i = 0; i < object->segment_count; i++)
        if (object->segments[i].p_type == type)
            return &object->segments[i];
    return NULL;
}

/* Of an entry in its dynamic section, or 0. */
static uintptr_t value_of(const struct loom_object *object, Elf64_Sxword tag)
{
    const Elf64_Phdr *segment = loom_object_segment(object, PT_DYNAMIC);
    for (const Elf64_Dyn *at = segment ? loom_object_at(object, segment->p_vaddr) : NULL;
         at && at->d_tag != DT_NULL; at++)
        if (at->d_tag == tag)
            return at->d_un.d_val;
    return 0;
}

/* The loader has added the base, unless the section is read-only. */
static const void *table_of(const struct loom_object *object, Elf64_Sxword tag)
{
    uintptr_t value = value_of(object, tag);
    return value ? loom_object_at(object, value < object->base ? value : value - object->base)
                 : NULL;
}

struct gnu_hash {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t filter_shift;
    uint64_t filter[];
};

/* The indices of the symbols that may have `name`, or with NULL of all that it defines. */
static void find_candidates(const struct loom_object *object, const char *name, size_t *first,
                            size_t *end)
{
    const struct gnu_hash *table = table_of(object, DT_GNU_HASH);
    if (!table) {
        const uint32_t *old_table = table_of(object, DT_HASH);
        *first = 0;
        *end = old_table ? old_table[1] : 0;
        return;
    }
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    uint32_t hash = 5381;
    for (const char *at = name; at && *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    size_t last = name && table->bucket_count ? buckets[hash % table->bucket_count] : 0;
    for (size_t i = 0; !name && i < table->bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    *first = name ? last : table->first_symbol;
    /* The lowest bit ends a chain. */
    while (last && !(buckets[table->bucket_count + last - table->first_symbol] & 1))
        last++;
    *end = last ? last + 1 : 0;
}

static const Elf64_Sym *find_export(const struct loom_object *object, const char *name,
                                    uintptr_t function)
{
    const Elf64_Sym *symbols = table_of(object, DT_SYMTAB);
    const char *texts = table_of(object, DT_STRTAB);
    size_t index;
    size_t end;
    for (find_candidates(object, name, &index, &end); symbols && index < end; index++) {
        const Elf64_Sym *symbol = &symbols[index];
        if (symbol->st_shndx && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            (name ? strcmp(texts + symbol->st_name, name) == 0
                  : object->base + symbol->st_value == function))
            return symbol;
    }
    return NULL;
}

void *loom_object_export(const struct loom_object *object, const char *name)
{
    const Elf64_Sym *symbol = find_export(object, name, 0);
    return symbol ? loom_object_at(object, symbol->st_value) : NULL;
}

const char *loom_object_export_name(const struct loom_object *object, uintptr_t function)
{
    const Elf64_Sym *symbol = find_export(object, NULL, function);
    return symbol ? (const char *)table_of(object, DT_STRTAB) + symbol->st_name : NULL;
}

bool loom_object_import(const struct loom_object *object, size_t index, struct loom_import *import)
{
    /* The relative ones come first, and have no symbols. */
    index += value_of(object, DT_RELACOUNT);
    size_t count = value_of(object, DT_RELASZ) / sizeof(Elf64_Rela);
    const Elf64_Rela *table = table_of(object, index < count ? DT_RELA : DT_JMPREL);
    if (index >= count + value_of(object, DT_PLTRELSZ) / sizeof *table)
        return false;
    const Elf64_Rela *entry = &table[index < count ? index : index - count];
    const Elf64_Sym *symbol =
        (const Elf64_Sym *)table_of(object, DT_SYMTAB) + ELF64_R_SYM(entry->r_info);
    *import = (struct loom_import){(const char *)table_of(object, DT_STRTAB) + symbol->st_name,
                                   loom_object_at(object, entry->r_offset),
                                   ELF64_ST_TYPE(symbol->st_info) == STT_FUNC};
    return true;
}

uintptr_t loom_object_function_start(const struct loom_object *object, uintptr_t address)
{
    const Elf64_Phdr *segment = loom_object_segment(object, PT_GNU_EH_FRAME);
    const int32_t *words = segment ? loom_object_at(object, segment->p_vaddr) : NULL;
    if (!words || memcmp(words, unwind_index_head, sizeof unwind_index_head) != 0)
        return 0;
    uintptr_t found = 0;
    for (size_t low = 0, high = (uint32_t)words[2]; low < high;) {
        size_t middle = (low + high) / 2;
        uintptr_t start = (uintptr_t)words + (uintptr_t)(intptr_t)words[3 + 2 * middle];
        if (start <= address) {
            found = start;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

bool loom_is_one_function(uintptr_t left, uintptr_t right)
{
    struct loom_object object;
    struct loom_object other;
    if (!loom_object_find(left, &object) || !loom_object_find(right, &other) ||
        object.base != other.base)
        return false;
    uintptr_t start = loom_object_function_start(&object, left - 1);
    return start && start == loom_object_function_start(&object, right - 1);
}
