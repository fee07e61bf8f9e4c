/* How to get from the registers at one address to those of its caller. elfutils works that out from
 * the call frame information, once for each address, and applying it then takes a few loads. */
#ifndef LOOM_STACKS_UNWIND_RULE_H
#define LOOM_STACKS_UNWIND_RULE_H

#include <elfutils/libdw.h>

#include "workload/stacks/registers.h"

/* The "register" that is the canonical frame address: the stack pointer before the call. */
#define LOOM_CFA LOOM_REGISTERS

struct loom_register_rule {
    const Dwarf_Op *operations; /* borrowed from the Dwarf_CFI; if NULL, it is `base` + `offset` */
    int32_t offset;             /* or the number of operations */
    uint8_t base;
    uint8_t target;
    bool is_address; /* of the value */
};

struct loom_unwind_rule {
    struct loom_register_rule cfa;
    uint8_t return_register;
    bool is_outermost;
    bool is_signal; /* its "caller" was interrupted, so its address is not one after a call */
    uint8_t count;
    struct loom_register_rule saved[];
};

/* Each returns a rule to free(), or NULL. */
struct loom_unwind_rule *loom_unwind_rule_at(Dwarf_CFI *information, uint64_t address);
struct loom_unwind_rule *loom_unwind_rule_at_entry(void); /* of any function, and so of a stub */
struct loom_unwind_rule *
loom_unwind_rule_of_sigreturn(void); /* on arm64, where the vDSO has none */

/* How the caller's frame pointer is found, or NULL if this function has left it alone. */
const struct loom_register_rule *
loom_unwind_rule_frame_pointer(const struct loom_unwind_rule *rule);

/* Whether the frame pointer points to this frame's record of its caller, as far as the code tells.
 */
bool loom_unwind_rule_has_record(const struct loom_unwind_rule *rule);

bool loom_unwind_rule_find_cfa(const struct loom_unwind_rule *rule, struct loom_context *context,
                               uint64_t *cfa);

/* Makes the registers the caller's. */
bool loom_unwind_rule_leave(const struct loom_unwind_rule *rule, struct loom_context *context,
                            uint64_t cfa);

#endif
