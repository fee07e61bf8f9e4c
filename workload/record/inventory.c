#include "workload/record/inventory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "workload/base/files.h"
#include "workload/record/folder.h"
#include "workload/record/tail.h"

#define STEMS_PER_RECORD 10000

/* A process that is still there may yet remove a stream that has nothing. */
static bool has_records(int folder, const char *name)
{
    struct stat file;
    return loom_is_probe_name(name) && loom_is_stream_name(name) &&
           fstatat(folder, name, &file, 0) == 0 && file.st_size > LOOM_PREAMBLE_SIZE;
}

void loom_inventory_take(int folder, struct loom_bytes *records)
{
    struct loom_list names = {0};
    loom_tails_settle(folder, &(struct loom_list){0}, &names);
    struct loom_inventory inventory = {0};
    const char *last = "";
    for (size_t i = 0; i < names.count; i++) {
        char *name = *LOOM_AT(char *, names, i);
        if (has_records(folder, name)) {
            name[strcspn(name, ".")] = '\0';
            if (strcmp(name, last) != 0)
                loom_strings_add(&inventory.stems, name, strlen(name));
            last = name;
        }
        if (inventory.stems.count == STEMS_PER_RECORD ||
            (inventory.stems.count && i + 1 == names.count)) {
            loom_put_record(records, LOOM_RECORD_INVENTORY, &loom_inventory_schema, &inventory);
            loom_strings_free(&inventory.stems);
        }
    }
    loom_strings_free(&names);
}

static int compare_stems(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void loom_inventory_check(int folder, const struct loom_list *stems, struct loom_list *missing)
{
    struct loom_list present = {0};
    if (stems->count && loom_read_folder(folder, &present, ".") == 0) {
        LOOM_EACH(char *, name, present)
            (*name)[loom_is_probe_name(*name) ? strcspn(*name, ".") : 0] = '\0';
        if (present.count)
            qsort(present.items, present.count, sizeof(char *), compare_stems);
        LOOM_EACH(char *, stem, *stems)
            if (!present.count ||
                !bsearch(stem, present.items, present.count, sizeof *stem, compare_stems))
                loom_strings_add(missing, *stem, strlen(*stem));
    }
    loom_strings_free(&present);
}
