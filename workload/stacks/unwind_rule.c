#include "workload/stacks/unwind_rule.h"

#include <dwarf.h>
#include <stdlib.h>

#include "workload/stacks/expression.h"

/* In arm64's rt_sigframe, after the siginfo and the head of the ucontext. */
#define SIGNAL_REGISTERS_OFFSET 312

static struct loom_unwind_rule *new_rule(const struct loom_unwind_rule *head,
                                         const struct loom_register_rule *saved)
{
    struct loom_unwind_rule *rule = malloc(sizeof *rule + head->count * sizeof *saved);
    if (rule) {
        *rule = *head;
        memcpy(rule->saved, saved, head->count * sizeof *saved);
    }
    return rule;
}

/* elfutils gives every rule as an expression. The plain ones are in the caller's `room`. */
static bool simplify(const Dwarf_Op *operations, size_t count, const Dwarf_Op *room,
                     struct loom_register_rule *register_rule)
{
    register_rule->is_address = operations[count - 1].atom != DW_OP_stack_value;
    if (operations != room) {
        register_rule->operations = operations;
        register_rule->offset = (int32_t)count;
    } else if (operations->atom == DW_OP_regx) {
        register_rule->is_address = false;
        register_rule->base = (uint8_t)operations->number;
        return operations->number < LOOM_REGISTERS;
    } else {
        register_rule->base = LOOM_CFA;
        if (count > 1 && operations[1].atom == DW_OP_plus_uconst)
            register_rule->offset = (int32_t)operations[1].number;
    }
    return true;
}

static struct loom_unwind_rule *read_frame(Dwarf_Frame *frame)
{
    struct loom_unwind_rule head = {0};
    struct loom_register_rule saved[LOOM_REGISTERS];
    Dwarf_Op *operations;
    size_t count;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &head.is_signal);
    if (return_register < 0 || return_register >= LOOM_REGISTERS ||
        dwarf_frame_cfa(frame, &operations, &count) != 0 || !count)
        return NULL;
    head.return_register = (uint8_t)return_register;
    if (count > 1 || operations->atom != DW_OP_bregx)
        head.cfa = (struct loom_register_rule){operations, (int32_t)count};
    else if (operations->number < LOOM_REGISTERS)
        head.cfa = (struct loom_register_rule){NULL, (int32_t)operations->number2,
                                               (uint8_t)operations->number};
    else
        return NULL;

    for (int number = 0; number < LOOM_REGISTERS; number++) {
        Dwarf_Op room[3];
        if (dwarf_frame_register(frame, number, room, &operations, &count) != 0)
            return NULL;
        /* Any other undefined register keeps its value: some releases of elfutils call rbx so. */
        head.is_outermost |= number == return_register && !count && operations;
        saved[head.count] = (struct loom_register_rule){.target = (uint8_t)number};
        if (count && simplify(operations, count, room, &saved[head.count]))
            head.count++;
    }
    return new_rule(&head, saved);
}

struct loom_unwind_rule *loom_unwind_rule_at(Dwarf_CFI *information, uint64_t address)
{
    Dwarf_Frame *frame;
    if (!information || dwarf_cfi_addrframe(information, address, &frame) != 0)
        return NULL;
    struct loom_unwind_rule *rule = read_frame(frame);
    free(frame);
    return rule;
}

struct loom_unwind_rule *loom_unwind_rule_at_entry(void)
{
    struct loom_unwind_rule head = {{NULL, LOOM_HAS_LINK_REGISTER ? 0 : 8, LOOM_SP},
                                    LOOM_LINK,
                                    .count = !LOOM_HAS_LINK_REGISTER};
    return new_rule(&head, &(struct loom_register_rule){NULL, -8, LOOM_CFA, LOOM_LINK, true});
}

struct loom_unwind_rule *loom_unwind_rule_of_sigreturn(void)
{
    struct loom_unwind_rule head = {
        {NULL, SIGNAL_REGISTERS_OFFSET, LOOM_SP}, LOOM_PC, false, true, LOOM_REGISTERS};
    struct loom_register_rule saved[LOOM_REGISTERS];
    for (int number = 0; number < LOOM_REGISTERS; number++)
        saved[number] =
            (struct loom_register_rule){NULL, 8 * number, LOOM_CFA, (uint8_t)number, true};
    return new_rule(&head, saved);
}

static const struct loom_register_rule *recipe_of(const struct loom_unwind_rule *rule,
                                                  unsigned target)
{
    for (size_t i = 0; i < rule->count; i++)
        if (rule->saved[i].target == target)
            return &rule->saved[i];
    return NULL;
}

const struct loom_register_rule *loom_unwind_rule_frame_pointer(const struct loom_unwind_rule *rule)
{
    return recipe_of(rule, LOOM_FP);
}

bool loom_unwind_rule_has_record(const struct loom_unwind_rule *rule)
{
    const struct loom_register_rule *pointer = recipe_of(rule, LOOM_FP);
    const struct loom_register_rule *link = recipe_of(rule, LOOM_LINK);
    if (!pointer || !link || rule->is_signal)
        return false;
    /* On x86-64, any function that needs rbp for something else saves it at the same place. */
    if (!LOOM_HAS_LINK_REGISTER)
        return rule->cfa.operations || rule->cfa.base == LOOM_FP;
    return link->offset == pointer->offset + 8;
}

static bool compute(const struct loom_register_rule *register_rule, struct loom_context *context,
                    uint64_t cfa, uint64_t *value)
{
    if (register_rule->operations)
        return loom_evaluate(register_rule->operations, (size_t)register_rule->offset, context, cfa,
                             value);
    *value = (register_rule->base == LOOM_CFA ? cfa : context->registers[register_rule->base]) +
             (uint64_t)(int64_t)register_rule->offset;
    return true;
}

bool loom_unwind_rule_find_cfa(const struct loom_unwind_rule *rule, struct loom_context *context,
                               uint64_t *cfa)
{
    return compute(&rule->cfa, context, 0, cfa);
}

bool loom_unwind_rule_leave(const struct loom_unwind_rule *rule, struct loom_context *context,
                            uint64_t cfa)
{
    uint64_t registers[LOOM_REGISTERS];
    memcpy(registers, context->registers, sizeof registers);
    registers[LOOM_SP] = cfa;
    for (const struct loom_register_rule *it = rule->saved; it < rule->saved + rule->count; it++) {
        uint64_t value;
        bool is_known = compute(it, context, cfa, &value) &&
                        (!it->is_address || loom_context_read(context, value, &value));
        /* An epilogue has popped registers whose rules still point below the stack. */
        if (is_known)
            registers[it->target] = value;
        else if (context->has_overrun || it->target == LOOM_PC)
            return false;
    }
    registers[LOOM_PC] = registers[rule->return_register] & LOOM_ADDRESS_MASK;
    memcpy(context->registers, registers, sizeof registers);
    return true;
}
