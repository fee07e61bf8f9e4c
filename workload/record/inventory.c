#include "workload/record/inventory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "workload/base/files.h"
#include "workload/record/folder.h"
#include "workload/record/tail.h"

#define STEMS_PER_RECORD 10000

/* In natural order. Returns whether the folder could be listed. */
static bool list_stems(int folder, struct loom_list *stems, bool settles)
{
    struct loom_list names = {0};
    bool is_whole = loom_read_folder(folder, &names, ".") == 0;
    const char *last = "";
    LOOM_EACH(char *, name, names) {
        if (!loom_is_probe_name(*name))
            continue;
        bool is_tail = !loom_is_stream_name(*name);
        (*name)[strcspn(*name, ".")] = '\0';
        if (settles && is_tail && loom_tail_is_abandoned(folder, *name))
            loom_tail_settle(folder, *name, -1, 0);
        if (strcmp(*name, last) != 0)
            is_whole &= loom_strings_add(stems, *name, strlen(*name));
        last = *name;
    }
    loom_strings_free(&names);
    return is_whole;
}

/* A process that is still there may yet remove a stream that has nothing. */
static bool has_records(int folder, const char *stem)
{
    char name[LOOM_PROBE_NAME_SIZE];
    struct stat file;
    return fstatat(folder, loom_name_probe_part(name, stem, 0), &file, 0) < 0 ||
           file.st_size > LOOM_PREAMBLE_SIZE;
}

void loom_inventory_take(int folder, struct loom_bytes *records)
{
    struct loom_list stems = {0};
    list_stems(folder, &stems, true);
    loom_strings_free(&stems);
    list_stems(folder, &stems, false);
    struct loom_inventory inventory = {0};
    for (size_t i = 0; i < stems.count; i++) {
        const char *stem = *LOOM_AT(char *, stems, i);
        if (has_records(folder, stem))
            loom_strings_add(&inventory.stems, stem, strlen(stem));
        if (inventory.stems.count == STEMS_PER_RECORD ||
            (inventory.stems.count && i + 1 == stems.count)) {
            loom_put_record(records, LOOM_RECORD_INVENTORY, &loom_inventory_schema, &inventory);
            loom_strings_free(&inventory.stems);
        }
    }
    loom_strings_free(&stems);
}

static int compare_stems(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void loom_inventory_check(int folder, const struct loom_list *stems, struct loom_list *missing)
{
    struct loom_list present = {0};
    if (stems->count && list_stems(folder, &present, false)) {
        if (present.count)
            qsort(present.items, present.count, sizeof(char *), compare_stems);
        LOOM_EACH(char *, stem, *stems)
            if (!present.count ||
                !bsearch(stem, present.items, present.count, sizeof *stem, compare_stems))
                loom_strings_add(missing, *stem, strlen(*stem));
    }
    loom_strings_free(&present);
}
