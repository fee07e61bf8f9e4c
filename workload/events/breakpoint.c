/* mem:ADDRESS[/LENGTH][:ACCESS] counts the accesses to an address. */
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/events/spelling.h"

#define FORM "Write mem:ADDRESS[/LENGTH][:r|w|rw|x], such as mem:0x404028/8:w."

static uint32_t parse_access(const char *text)
{
    if (!text || strcasecmp(text, "rw") == 0 || strcasecmp(text, "wr") == 0)
        return HW_BREAKPOINT_RW;
    if (strcasecmp(text, "r") == 0)
        return HW_BREAKPOINT_R;
    if (strcasecmp(text, "w") == 0)
        return HW_BREAKPOINT_W;
    return strcasecmp(text, "x") == 0 ? HW_BREAKPOINT_X : HW_BREAKPOINT_EMPTY;
}

static uint64_t default_length(uint32_t access, uint64_t address)
{
#if defined(__x86_64__)
    if (access == HW_BREAKPOINT_X)
        return sizeof(long);
#else
    (void)access;
#endif
    return address % 4 == 0 ? 4 : 2 - address % 2;
}

int loom_lookup_breakpoint(struct loom_lookup *lookup, const char *name)
{
    const char *rest = loom_after_prefix(name, "mem:");
    if (!rest)
        return 0;
    char copy[LOOM_MAX_NAME + 1];
    snprintf(copy, sizeof copy, "%s", rest);
    char *access_text = copy;
    char *length_text = strsep(&access_text, ":");
    char *address_text = strsep(&length_text, "/");

    uint64_t address;
    uint32_t access = parse_access(access_text);
    if (!loom_parse_number(address_text, &address))
        return loom_lookup_invalid(lookup, "'%s' is not an address. " FORM, address_text);
    if (access == HW_BREAKPOINT_EMPTY)
        return loom_lookup_invalid(lookup, "'%s' is not a kind of access. " FORM, access_text);
    uint64_t length = default_length(access, address);
    if (length_text && (!loom_parse_number(length_text, &length) || length == 0 || length > 8 ||
                        (length & (length - 1))))
        return loom_lookup_invalid(lookup, "the length must be 1, 2, 4 or 8. " FORM);

    struct perf_event_attr attr = {
        .type = PERF_TYPE_BREAKPOINT, .bp_type = access, .bp_addr = address, .bp_len = length};
    return loom_lookup_place(lookup, &attr, NULL);
}
