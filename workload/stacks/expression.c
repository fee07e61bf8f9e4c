#include "workload/stacks/expression.h"

#include <dwarf.h>

#define DEPTH 16

struct machine {
    uint64_t values[DEPTH];
    size_t count;
    bool has_failed;
};

static void push(struct machine *machine, uint64_t value)
{
    if (machine->count < DEPTH)
        machine->values[machine->count++] = value;
    else
        machine->has_failed = true;
}

static uint64_t pop(struct machine *machine)
{
    machine->has_failed |= !machine->count;
    return machine->count ? machine->values[--machine->count] : 0;
}

static bool combine(unsigned atom, uint64_t a, uint64_t b, uint64_t *result)
{
    /* clang-format off */
    switch (atom) {
    case DW_OP_plus: *result = a + b; break;
    case DW_OP_minus: *result = a - b; break;
    case DW_OP_mul: *result = a * b; break;
    case DW_OP_and: *result = a & b; break;
    case DW_OP_or: *result = a | b; break;
    case DW_OP_xor: *result = a ^ b; break;
    case DW_OP_shl: *result = b < 64 ? a << b : 0; break;
    case DW_OP_shr: *result = b < 64 ? a >> b : 0; break;
    case DW_OP_eq: *result = a == b; break;
    case DW_OP_ne: *result = a != b; break;
    case DW_OP_ge: *result = (int64_t)a >= (int64_t)b; break;
    case DW_OP_gt: *result = (int64_t)a > (int64_t)b; break;
    case DW_OP_le: *result = (int64_t)a <= (int64_t)b; break;
    case DW_OP_lt: *result = (int64_t)a < (int64_t)b; break;
    default: return false;
    }
    /* clang-format on */
    return true;
}

static void push_register(struct machine *machine, const struct loom_context *context,
                          uint64_t number, uint64_t offset)
{
    machine->has_failed |= number >= LOOM_REGISTERS;
    push(machine, number < LOOM_REGISTERS ? context->registers[number] + offset : 0);
}

static void execute(struct machine *machine, const Dwarf_Op *operation,
                    struct loom_context *context, uint64_t frame_address)
{
    unsigned atom = operation->atom;
    uint64_t value = 0;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
        push(machine, atom - DW_OP_lit0);
    } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
        push(machine, operation->number);
    } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        push_register(machine, context, atom - DW_OP_breg0, operation->number);
    } else if (atom == DW_OP_bregx) {
        push_register(machine, context, operation->number, operation->number2);
    } else if (atom == DW_OP_call_frame_cfa) {
        push(machine, frame_address);
    } else if (atom == DW_OP_plus_uconst) {
        push(machine, pop(machine) + operation->number);
    } else if (atom == DW_OP_deref) {
        uint64_t address = pop(machine);
        machine->has_failed |= !loom_context_read(context, address, &value);
        push(machine, value);
    } else if (atom == DW_OP_dup) {
        value = pop(machine);
        push(machine, value);
        push(machine, value);
    } else if (atom == DW_OP_drop) {
        pop(machine);
    } else if (atom != DW_OP_nop && atom != DW_OP_stack_value) {
        uint64_t second = pop(machine);
        uint64_t first = pop(machine);
        machine->has_failed |= !combine(atom, first, second, &value);
        push(machine, value);
    }
}

bool loom_evaluate(const Dwarf_Op *operations, size_t count, struct loom_context *context,
                   uint64_t frame_address, uint64_t *result)
{
    struct machine machine = {0};
    for (size_t i = 0; i < count && !machine.has_failed; i++)
        execute(&machine, &operations[i], context, frame_address);
    *result = pop(&machine);
    return !machine.has_failed;
}
