#include "workload/stacks/unwind.h"

#include <stdlib.h>

struct walker {
    struct loom_stack_walk *walk;
    struct loom_target_process *process;
    struct loom_context *context;
    bool knows_stack_pointer;
    int tid;
};

static bool push(struct loom_stack_walk *walk, struct loom_code_address *code_address)
{
    if (!code_address || walk->count == LOOM_MAX_STACK_DEPTH)
        return false;
    walk->code_addresses[walk->count++] = code_address;
    return true;
}

static struct loom_code_address *kernel_address(struct loom_stack_walk *walk, uint64_t address)
{
    struct loom_code_address *code_address = loom_map_get_pointer(&walk->kernel_addresses, address);
    if (code_address)
        return code_address;
    code_address = malloc(sizeof *code_address);
    if (!code_address || !loom_map_set_pointer(&walk->kernel_addresses, address, code_address)) {
        free(code_address);
        return NULL;
    }
    *code_address = (struct loom_code_address){LOOM_CODE_KERNEL, .address = address};
    return code_address;
}

/* NULL unless it is code. */
static struct loom_code_address *user_address(const struct walker *walker, uint64_t address)
{
    struct loom_mapping *mapping = loom_address_space_find(&walker->process->space, address);
    if (!mapping)
        return NULL;
    if (!loom_mapping_is_settled(mapping))
        loom_mapping_settle(mapping, walker->walk->cache, walker->process->pid, walker->tid,
                            address);
    if (mapping->image)
        return loom_image_code_at(mapping->image, address - mapping->start + mapping->offset);
    return loom_jit_code_at(walker->walk->jit_shared, walker->process->jit, address);
}

/* A record is the caller's frame pointer and then the return address. */
static bool leave_by_record(struct walker *walker, uint64_t record)
{
    struct loom_context *context = walker->context;
    uint64_t *registers = context->registers;
    if (record < registers[LOOM_SP] || record % 8 ||
        !loom_context_read(context, record + 8, &registers[LOOM_PC]) ||
        !loom_context_read(context, record, &registers[LOOM_FP]))
        return false;
    registers[LOOM_PC] &= LOOM_ADDRESS_MASK;
    registers[LOOM_SP] = record + 16;
    return true;
}

/* Python's trampoline has no call frame information, and a frame of 16 bytes. Before Python 3.14,
 * that holds no frame pointer on x86-64. At its first and last instructions it has no frame at all,
 * which shows by where its usual return address is. */
static bool leave_trampoline(struct walker *walker, bool is_innermost)
{
    struct loom_context *context = walker->context;
    uint64_t *registers = context->registers;
    uint64_t *usual = &walker->process->trampoline_return;
    uint64_t pointer = registers[LOOM_FP];
    uint64_t top = registers[LOOM_SP];
    uint64_t found = 0;
    if (!is_innermost || pointer == top ||
        (!LOOM_HAS_LINK_REGISTER && loom_context_read(context, top + 8, &found) &&
         found == *usual)) {
        if (!leave_by_record(walker, top))
            return false;
        if (pointer != top)
            registers[LOOM_FP] = pointer;
        *usual = registers[LOOM_PC];
        return true;
    }
    if (LOOM_HAS_LINK_REGISTER)
        found = registers[LOOM_LINK];
    else if (loom_context_read(context, top, &found))
        registers[LOOM_SP] += 8;
    registers[LOOM_PC] = found;
    return found == *usual;
}

static bool find_cfa(struct walker *walker, const struct loom_unwind_rule *rule, uint64_t *cfa)
{
    if (walker->knows_stack_pointer)
        return loom_unwind_rule_find_cfa(rule, walker->context, cfa);
    if (!loom_unwind_rule_has_record(rule))
        return false;
    *cfa = walker->context->registers[LOOM_FP] -
           (uint64_t)(int64_t)loom_unwind_rule_frame_pointer(rule)->offset;
    return walker->knows_stack_pointer = true;
}

static bool leave(struct walker *walker, const struct loom_code_address *code_address,
                  bool is_innermost)
{
    uint64_t *registers = walker->context->registers;
    if (code_address->code == LOOM_CODE_PYTHON && walker->knows_stack_pointer)
        return leave_trampoline(walker, is_innermost);
    if (!code_address->rule) {
        /* On arm64 a frame may go on above its record. */
        walker->knows_stack_pointer = !LOOM_HAS_LINK_REGISTER;
        return leave_by_record(walker, registers[LOOM_FP]);
    }
    uint64_t cfa;
    uint64_t top = registers[LOOM_SP];
    return find_cfa(walker, code_address->rule, &cfa) &&
           loom_unwind_rule_leave(code_address->rule, walker->context, cfa) &&
           (registers[LOOM_SP] > top || code_address->rule->is_signal ||
            (is_innermost && registers[LOOM_SP] == top));
}

/* Whether the frame pointer is this frame's own. In a prologue, and in a leaf that needs no frame,
 * it is still a caller's, and following it would skip one. */
static bool owns_record(struct walker *walker, const struct loom_code_address *code_address)
{
    if (!code_address->rule)
        return true;
    const struct loom_register_rule *saved = loom_unwind_rule_frame_pointer(code_address->rule);
    uint64_t cfa;
    if (!loom_unwind_rule_has_record(code_address->rule))
        return false;
    return saved->operations ||
           (loom_unwind_rule_find_cfa(code_address->rule, walker->context, &cfa) &&
            cfa + (uint64_t)(int64_t)saved->offset == walker->context->registers[LOOM_FP]);
}

/* It stops at a function that keeps no frame pointer: what comes after that is made up. */
static enum loom_stack_end follow_chain(struct walker *walker, struct loom_chain chain)
{
    for (size_t i = 1; i < chain.count; i++) {
        struct loom_code_address *code_address =
            user_address(walker, (chain.addresses[i] & LOOM_ADDRESS_MASK) - 1);
        if (!push(walker->walk, code_address))
            break;
        if (code_address->is_outermost)
            return LOOM_STACK_END_WHOLE;
        if (code_address->rule && !loom_unwind_rule_has_record(code_address->rule))
            break;
    }
    return LOOM_STACK_END_OF_CHAIN;
}

static enum loom_stack_end walk_user(struct walker *walker, const struct loom_sample *sample)
{
    static struct loom_code_address unmapped;
    struct loom_stack_walk *walk = walker->walk;
    const uint64_t *registers = walker->context->registers;
    uint64_t first_pointer = registers[LOOM_FP];
    for (bool was_interrupted = true;;) {
        /* A return address may already belong to the next line, or the next function. */
        struct loom_code_address *code_address =
            user_address(walker, registers[LOOM_PC] - !was_interrupted);
        if (!code_address && !walk->count)
            push(walk, &unmapped);
        if (!push(walk, code_address) || sample->abi != PERF_SAMPLE_REGS_ABI_64)
            return LOOM_STACK_END_CUT;
        if (code_address->is_outermost)
            return LOOM_STACK_END_WHOLE;
        if (walk->follows_frame_pointers && registers[LOOM_FP] == first_pointer &&
            owns_record(walker, code_address))
            return follow_chain(walker, sample->user);
        if (!leave(walker, code_address, was_interrupted))
            return walker->context->has_overrun && sample->is_copy_full ? LOOM_STACK_END_TOO_DEEP
                                                                        : LOOM_STACK_END_CUT;
        was_interrupted = code_address->rule && code_address->rule->is_signal;
    }
}

enum loom_stack_end loom_unwind(struct loom_stack_walk *walk, struct loom_target_process *process,
                                struct loom_sample *sample)
{
    walk->count = 0;
    for (size_t i = 0; i < sample->kernel.count; i++)
        push(walk, kernel_address(walk, sample->kernel.addresses[i] - (i > 0)));
    if (sample->abi == PERF_SAMPLE_REGS_ABI_NONE) {
        if (!walk->count)
            push(walk, kernel_address(walk, 0));
        return LOOM_STACK_END_WHOLE;
    }
    /* Until exec returns, the registers are of a program that is gone, and so are its frames. */
    if (process->is_in_exec && walk->count && !sample->context.stack_size)
        return LOOM_STACK_END_WHOLE;
    process->is_in_exec = false;
    return walk_user(&(struct walker){walk, process, &sample->context, true, sample->tid}, sample);
}
