#include "workload/record/stack_table.h"

#include <stdlib.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/record/rows.h"

/* With names and paths of 4 KiB, a record still stays far below its limit. */
#define NAMES_A_RECORD 256
#define STACKS_A_RECORD 16384

static const struct loom_field *field_of(unsigned kind)
{
    return &loom_stack_names_schema.fields[kind];
}

static struct loom_list *list_of(struct loom_stack_names *names, unsigned kind)
{
    return (struct loom_list *)(void *)((char *)names + field_of(kind)->offset);
}

bool loom_stack_table_init(struct loom_stack_table *table)
{
    *table = (struct loom_stack_table){.written_stacks = 1};
    bool has_room = loom_list_add(&table->stacks, sizeof(struct loom_stack));
    for (unsigned kind = 0; kind < LOOM_NAME_KINDS; kind++) {
        has_room &= !!loom_list_add(list_of(&table->names, kind), field_of(kind)->items->size);
        table->written_names[kind] = 1;
    }
    return has_room;
}

/* Every item starts with its id, and has only numbers and texts. */
static uint64_t hash_content(unsigned kind, const char *item)
{
    uint64_t hash = kind;
    for (const struct loom_field *field = field_of(kind)->items->fields + 1; field->tag; field++) {
        const void *member = item + field->offset;
        if (field->type == LOOM_FIELD_TEXT)
            hash = loom_blend(loom_hash_text(hash, *(const char *const *)member), 0);
        else
            hash = loom_blend(hash, *(const uint64_t *)member);
    }
    return hash;
}

static uint32_t add(struct loom_stack_table *table, unsigned kind, const void *item)
{
    struct loom_list *list = list_of(&table->names, kind);
    const struct loom_schema *schema = field_of(kind)->items;
    size_t id = list->count;
    uint64_t *copy = id < UINT32_MAX ? loom_list_add(list, schema->size) : NULL;
    if (!copy) {
        table->is_out_of_memory = true;
        return 0;
    }
    memcpy(copy, item, schema->size);
    *copy = id;
    for (const struct loom_field *field = schema->fields; field->tag; field++) {
        char **text = (char **)(void *)((char *)copy + field->offset);
        if (field->type == LOOM_FIELD_TEXT && *text && !(*text = strdup(*text)))
            table->is_out_of_memory = true;
    }
    return (uint32_t)id;
}

static uint32_t intern(struct loom_stack_table *table, unsigned kind, const void *item)
{
    uint64_t hash = hash_content(kind, item);
    size_t id = loom_map_get(&table->by_content, hash);
    if (id >= list_of(&table->names, kind)->count) {
        id = add(table, kind, item);
        table->is_out_of_memory |= !loom_map_set(&table->by_content, hash, id);
    }
    return (uint32_t)id;
}

uint32_t loom_add_function(struct loom_stack_table *table, struct loom_function function)
{
    return add(table, LOOM_FUNCTIONS, &function);
}

uint32_t loom_intern_module(struct loom_stack_table *table, struct loom_module module)
{
    return intern(table, LOOM_MODULES, &module);
}

uint32_t loom_intern_file(struct loom_stack_table *table, const char *path)
{
    return path ? intern(table, LOOM_FILES, &(struct loom_source_file){0, (char *)path}) : 0;
}

uint32_t loom_intern_function(struct loom_stack_table *table, struct loom_function function)
{
    return intern(table, LOOM_FUNCTIONS, &function);
}

uint32_t loom_intern_place(struct loom_stack_table *table, struct loom_place place)
{
    return intern(table, LOOM_PLACES, &place);
}

uint32_t loom_intern_task(struct loom_stack_table *table, struct loom_task task)
{
    return intern(table, LOOM_TASKS, &task);
}

uint32_t loom_intern_stack(struct loom_stack_table *table, uint32_t callers, uint32_t place)
{
    uint64_t key = (uint64_t)callers << 32 | place;
    size_t id = loom_map_get(&table->stack_ids, key);
    if (id != LOOM_ABSENT)
        return (uint32_t)id;
    id = table->stacks.count;
    struct loom_stack *stack =
        id < UINT32_MAX ? loom_list_add(&table->stacks, sizeof *stack) : NULL;
    if (stack)
        *stack = (struct loom_stack){callers, place};
    table->is_out_of_memory |= !stack || !loom_map_set(&table->stack_ids, key, id);
    return stack ? (uint32_t)id : 0;
}

uint32_t loom_intern_cut(struct loom_stack_table *table)
{
    struct loom_function cut = {.name = "[cut]", .code = LOOM_CODE_CUT};
    struct loom_place place = {.function = loom_intern_function(table, cut)};
    return loom_intern_stack(table, 0, loom_intern_place(table, place));
}

/* A kind is begun only when those before it, to which it may refer, are all written. */
static bool put_names(struct loom_stack_table *table, struct loom_bytes *out)
{
    struct loom_stack_names news = {0};
    size_t room = NAMES_A_RECORD;
    for (unsigned kind = 0; kind < LOOM_NAME_KINDS; kind++) {
        const struct loom_list *all = list_of(&table->names, kind);
        size_t *written = &table->written_names[kind];
        size_t count = all->count - *written < room ? all->count - *written : room;
        *list_of(&news, kind) =
            (struct loom_list){(char *)all->items + *written * field_of(kind)->items->size, count};
        *written += count;
        room -= count;
    }
    if (room < NAMES_A_RECORD)
        loom_put_record(out, LOOM_RECORD_STACK_NAMES, &loom_stack_names_schema, &news);
    return room < NAMES_A_RECORD;
}

static void put_stacks(struct loom_stack_table *table, struct loom_bytes *out)
{
    struct loom_row_batch batch = {LOOM_STACK_WIDTH, (uint64_t[LOOM_STACK_WIDTH]){0}};
    for (size_t i = 0; i < STACKS_A_RECORD && table->written_stacks < table->stacks.count; i++) {
        size_t id = table->written_stacks++;
        const struct loom_stack *stack = LOOM_AT(struct loom_stack, table->stacks, id);
        loom_row_batch_add(&batch, (uint64_t[]){id, stack->callers, stack->place});
    }
    out->failed |= batch.payload.failed;
    loom_row_batch_flush(&batch, out, LOOM_RECORD_STACKS);
    loom_bytes_free(&batch.payload);
}

uint64_t loom_stack_table_put_new(struct loom_stack_table *table, struct loom_bytes *out)
{
    uint64_t records = 0;
    while (put_names(table, out))
        records++;
    for (; table->written_stacks < table->stacks.count; records++)
        put_stacks(table, out);
    return records;
}

void loom_stack_table_free(struct loom_stack_table *table)
{
    loom_schema_clear(&loom_stack_names_schema, &table->names);
    loom_list_free(&table->stacks);
    loom_map_free(&table->by_content);
    loom_map_free(&table->stack_ids);
}
