#include <dwarf.h>
#include <stdio.h>
#include <stdlib.h>

#include "workload/symbols/lines.h"

/* A file or a folder. */
struct place {
    const char *name; /* NULL if unknown */
    uint64_t folder;
    char *path; /* made when first asked for */
};

struct reading {
    struct loom_dwarf_cursor header;
    const struct loom_line_sections *sections;
    size_t offset_size;
};

static void add_place(struct reading *reading, struct loom_list *places, const char *name,
                      uint64_t folder)
{
    struct place *place = reading->header.failed ? NULL : loom_list_add(places, sizeof *place);
    if (place)
        *place = (struct place){name, folder, NULL};
    else
        reading->header = (struct loom_dwarf_cursor){.failed = true};
}

static void read_old_places(struct reading *reading, struct loom_lines *lines, const char *folder)
{
    struct loom_dwarf_cursor *header = &reading->header;
    add_place(reading, &lines->folders, folder, 0);
    for (const char *name; *(name = loom_dwarf_string(header));)
        add_place(reading, &lines->folders, name, 0);
    add_place(reading, &lines->files, NULL, 0); /* They count from 1. */
    for (const char *name; *(name = loom_dwarf_string(header));) {
        add_place(reading, &lines->files, name, loom_dwarf_leb(header, false));
        loom_dwarf_leb(header, false); /* time */
        loom_dwarf_leb(header, false); /* size */
    }
}

/* Returns a number, or sets `*text`. Every form takes at least a byte, or fails. */
static uint64_t read_form(struct reading *reading, uint64_t form, const char **text)
{
    struct loom_dwarf_cursor *header = &reading->header, strings;
    switch (form) {
    case DW_FORM_string:
        *text = loom_dwarf_string(header);
        return 0;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        strings =
            form == DW_FORM_strp ? reading->sections->strings : reading->sections->line_strings;
        loom_dwarf_take(&strings, loom_dwarf_fixed(header, reading->offset_size));
        *text = loom_dwarf_string(&strings);
        return 0;
    case DW_FORM_udata:
        return loom_dwarf_leb(header, false);
    case DW_FORM_data1:
        return loom_dwarf_fixed(header, 1);
    case DW_FORM_data2:
        return loom_dwarf_fixed(header, 2);
    case DW_FORM_data4:
        return loom_dwarf_fixed(header, 4);
    case DW_FORM_data8:
        return loom_dwarf_fixed(header, 8);
    case DW_FORM_data16:
        loom_dwarf_take(header, 16);
        return 0;
    case DW_FORM_block:
        loom_dwarf_take(header, loom_dwarf_leb(header, false));
        return 0;
    default:
        *header = (struct loom_dwarf_cursor){.failed = true};
        return 0;
    }
}

/* DWARF 5 first lists the fields of an entry, each as its meaning and its form. */
static void read_places(struct reading *reading, struct loom_list *places)
{
    struct loom_dwarf_cursor *header = &reading->header;
    uint64_t field_count = loom_dwarf_fixed(header, 1);
    const struct loom_dwarf_cursor layout = *header;
    for (uint64_t i = 0; i < 2 * field_count; i++)
        loom_dwarf_leb(header, false);
    for (uint64_t left = loom_dwarf_leb(header, false); left && field_count && !header->failed;
         left--) {
        struct loom_dwarf_cursor fields = layout;
        struct place place = {0};
        for (uint64_t i = 0; i < field_count; i++) {
            const char *text = NULL;
            uint64_t meaning = loom_dwarf_leb(&fields, false);
            uint64_t number = read_form(reading, loom_dwarf_leb(&fields, false), &text);
            if (meaning == DW_LNCT_path)
                place.name = text;
            else if (meaning == DW_LNCT_directory_index)
                place.folder = number;
        }
        add_place(reading, places, place.name, place.folder);
    }
}

void loom_lines_open(struct loom_lines *lines, const struct loom_line_sections *sections,
                     uint64_t offset, const char *folder)
{
    struct reading reading = {.sections = sections, .offset_size = 4};
    struct loom_dwarf_cursor section = sections->lines, *header = &reading.header;
    loom_dwarf_take(&section, offset);
    uint64_t size = loom_dwarf_fixed(&section, 4);
    if (size == UINT32_MAX) {
        reading.offset_size = 8;
        size = loom_dwarf_fixed(&section, 8);
    }
    struct loom_dwarf_cursor table = loom_dwarf_take(&section, size);
    uint64_t version = loom_dwarf_fixed(&table, 2);
    if (version < 2 || version > 5)
        return;
    if (version == 5)
        loom_dwarf_take(&table, 2); /* the sizes of an address and a segment */
    *header = loom_dwarf_take(&table, loom_dwarf_fixed(&table, reading.offset_size));

    lines->instruction_size = (uint8_t)loom_dwarf_fixed(header, 1);
    loom_dwarf_take(header, version >= 4 ? 2 : 1); /* operations in an instruction, and is_stmt */
    lines->line_base = (int8_t)loom_dwarf_fixed(header, 1);
    lines->line_range = (uint8_t)loom_dwarf_fixed(header, 1);
    lines->opcode_base = (uint8_t)loom_dwarf_fixed(header, 1);
    lines->operand_counts = loom_dwarf_take(header, (uint64_t)lines->opcode_base - 1).at;
    if (header->failed || lines->line_range == 0)
        return;
    lines->program = table;
    if (version == 5) {
        read_places(&reading, &lines->folders);
        read_places(&reading, &lines->files);
    } else {
        read_old_places(&reading, lines, folder);
    }
}

/* Units reach one header by different ways, and its functions have to agree on their file. */
static void simplify(char *path)
{
    char *floor = path + (path[0] == '/'), *start = floor, *out = floor;
    for (const char *in = floor; *in;) {
        size_t length = strcspn(in, "/");
        const char *next = in + length + (in[length] == '/');
        bool is_up = length == 2 && in[0] == '.' && in[1] == '.';
        if (is_up && out > floor) {
            while (out > floor && *--out != '/') {}
        } else if (length > 1 || (length == 1 && in[0] != '.')) {
            if (out > start)
                *out++ = '/';
            out = (char *)memmove(out, in, length) + length;
            if (is_up)
                floor = out;
        }
        in = next;
    }
    *out = '\0';
}

static const char *folder_at(const struct loom_lines *lines, uint64_t index)
{
    const char *name =
        index < lines->folders.count ? LOOM_AT(struct place, lines->folders, index)->name : NULL;
    return name && name[0] ? name : ".";
}

const char *loom_lines_file(struct loom_lines *lines, uint64_t index)
{
    struct place *file =
        index < lines->files.count ? LOOM_AT(struct place, lines->files, index) : NULL;
    if (!file || !file->name || !file->name[0])
        return NULL;
    if (file->path)
        return file->path;
    const char *folder = folder_at(lines, file->folder);
    if (file->name[0] == '/')
        file->path = strdup(file->name);
    else if (folder[0] == '/' || file->folder == 0
                 ? asprintf(&file->path, "%s/%s", folder, file->name) < 0
                 : asprintf(&file->path, "%s/%s/%s", folder_at(lines, 0), folder, file->name) < 0)
        file->path = NULL;
    if (file->path)
        simplify(file->path);
    return file->path;
}

void loom_lines_free(struct loom_lines *lines)
{
    LOOM_EACH(struct place, file, lines->files)
        free(file->path);
    loom_list_free(&lines->files);
    loom_list_free(&lines->folders);
    loom_list_free(&lines->rows);
    loom_list_free(&lines->sequences);
    loom_list_free(&lines->spans);
}
