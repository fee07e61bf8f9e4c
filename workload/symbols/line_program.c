#include <dwarf.h>

#include "workload/symbols/elf_file.h"
#include "workload/symbols/lines.h"
#include "workload/symbols/spans.h"

struct row {
    uint64_t address;
    uint32_t file;
    uint32_t line;
};

/* Rows in the order of their addresses. */
struct sequence {
    size_t first;
    size_t end;
};

struct machine {
    struct loom_lines *lines;
    const struct loom_list *code;
    struct row state;
    size_t first; /* the first row of this sequence */
};

static const struct row INITIAL_STATE = {.file = 1, .line = 1};

/* Of the rows at one address only the last describes an instruction. */
static void add_row(struct machine *machine)
{
    struct loom_list *rows = &machine->lines->rows;
    struct row *row =
        rows->count > machine->first ? LOOM_AT(struct row, *rows, rows->count - 1) : NULL;
    if (!row || row->address != machine->state.address)
        row = loom_list_add(rows, sizeof *row);
    if (row)
        *row = machine->state;
}

static void end_sequence(struct machine *machine)
{
    struct loom_lines *lines = machine->lines;
    if (lines->rows.count > machine->first) {
        uint64_t start = LOOM_AT(struct row, lines->rows, machine->first)->address;
        struct sequence *sequence = loom_elf_is_kept(machine->code, start)
                                        ? loom_list_add(&lines->sequences, sizeof *sequence)
                                        : NULL;
        if (sequence) {
            *sequence = (struct sequence){machine->first, lines->rows.count};
            loom_spans_add(&lines->spans, start, machine->state.address,
                           lines->sequences.count - 1);
        }
    }
    machine->first = lines->rows.count;
    machine->state = INITIAL_STATE;
}

static void run_extended(struct machine *machine, struct loom_dwarf_cursor operation)
{
    uint64_t opcode = loom_dwarf_fixed(&operation, 1);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (opcode == DW_LNE_set_address)
        machine->state.address = loom_dwarf_fixed(&operation, operation.left);
}

static void run_standard(struct machine *machine, unsigned opcode)
{
    struct loom_lines *lines = machine->lines;
    struct loom_dwarf_cursor *program = &lines->program;
    struct row *state = &machine->state;
    switch (opcode) {
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_advance_pc:
        state->address += loom_dwarf_leb(program, false) * lines->instruction_size;
        break;
    case DW_LNS_advance_line:
        state->line += (uint32_t)loom_dwarf_leb(program, true);
        break;
    case DW_LNS_set_file:
        state->file = (uint32_t)loom_dwarf_leb(program, false);
        break;
    case DW_LNS_const_add_pc:
        state->address += (uint64_t)(UINT8_MAX - lines->opcode_base) / lines->line_range *
                          lines->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        state->address += loom_dwarf_fixed(program, 2);
        break;
    default:
        for (unsigned i = 0; i < lines->operand_counts[opcode - 1]; i++)
            loom_dwarf_leb(program, false);
    }
}

static void run(struct loom_lines *lines, const struct loom_list *code)
{
    struct machine machine = {lines, code, INITIAL_STATE, 0};
    struct loom_dwarf_cursor *program = &lines->program;
    while (program->left) {
        unsigned opcode = (unsigned)loom_dwarf_fixed(program, 1);
        if (opcode >= lines->opcode_base) {
            unsigned step = opcode - lines->opcode_base;
            machine.state.address += (uint64_t)(step / lines->line_range) * lines->instruction_size;
            machine.state.line += (uint32_t)lines->line_base + step % lines->line_range;
            add_row(&machine);
        } else if (opcode == 0) {
            run_extended(&machine, loom_dwarf_take(program, loom_dwarf_leb(program, false)));
        } else {
            run_standard(&machine, opcode);
        }
    }
    loom_spans_sort(&lines->spans);
}

unsigned loom_lines_find(struct loom_lines *lines, const struct loom_list *code, uint64_t address,
                         const char **file)
{
    if (lines->program.left)
        run(lines, code);
    const struct loom_span *span = loom_spans_find(&lines->spans, address);
    if (!span)
        return 0;
    const struct row *rows = lines->rows.items;
    struct sequence range = *LOOM_AT(struct sequence, lines->sequences, span->value);
    while (range.end - range.first > 1) {
        size_t middle = range.first + (range.end - range.first) / 2;
        if (rows[middle].address <= address)
            range.first = middle;
        else
            range.end = middle;
    }
    *file = loom_lines_file(lines, rows[range.first].file);
    return rows[range.first].line;
}
