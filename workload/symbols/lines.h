/* One unit's table in .debug_line, of DWARF 2 to 5. libdw's reader sorts the rows of all sequences
 * into one list, which mixes those of discarded functions, at address 0, with real ones. It also
 * runs the whole program to give the name of one file. */
#ifndef LOOM_SYMBOLS_LINES_H
#define LOOM_SYMBOLS_LINES_H

#include "workload/base/containers.h"
#include "workload/symbols/cursor.h"

struct loom_line_sections {
    struct loom_dwarf_cursor lines;        /* .debug_line */
    struct loom_dwarf_cursor strings;      /* .debug_str */
    struct loom_dwarf_cursor line_strings; /* .debug_line_str */
};

/* It borrows from the sections. A damaged table is an empty or a short one. */
struct loom_lines {
    /* The header, in line_header.c */
    struct loom_list folders; /* the first is the compiler's own */
    struct loom_list files;
    uint8_t instruction_size;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    const uint8_t *operand_counts;
    struct loom_dwarf_cursor program; /* what has not been run yet */

    /* The rows, in line_program.c */
    struct loom_list rows;
    struct loom_list sequences;
    struct loom_list spans; /* their values are indexes of sequences */
};

/* Reads the header into zeroed `lines`. `folder` is the unit's DW_AT_comp_dir, or NULL. */
void loom_lines_open(struct loom_lines *lines, const struct loom_line_sections *sections,
                     uint64_t offset, const char *folder);

/* A path without "." and inner "..", or NULL. It lasts as long as `lines`. */
const char *loom_lines_file(struct loom_lines *lines, uint64_t index);

/* Returns the line of `address` and sets `*file`, or returns 0. Sequences that start outside
 * `code`, which is from loom_elf_code(), are ignored. */
unsigned loom_lines_find(struct loom_lines *lines, const struct loom_list *code, uint64_t address,
                         const char **file);

void loom_lines_free(struct loom_lines *lines);

#endif
