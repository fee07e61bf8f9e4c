#include "workload/base/anchor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"
#include "workload/base/text.h"

uint64_t loom_identify_clock(void)
{
    char text[128] = "";
    if (loom_read_text(AT_FDCWD, text, sizeof text, "/proc/sys/kernel/random/boot_id") < 0)
        gethostname(text, sizeof text - 1);
    uint64_t identity = loom_hash_text(0, text);
    /* Not the namespace's inode, which a later namespace may get. */
    loom_read_text(AT_FDCWD, text, sizeof text, "/proc/self/timens_offsets");
    text[strcspn(text, "\n")] = '\0';
    return loom_hash_text(identity, text) | 1;
}

uint64_t loom_kernel_clock_offset(void)
{
    char text[128];
    loom_read_text(AT_FDCWD, text, sizeof text, "/proc/self/timens_offsets");
    char *at = text + strcspn(text, " ");
    uint64_t seconds = (uint64_t)strtoll(at, &at, 10);
    return seconds * LOOM_SECOND + strtoull(at, NULL, 10);
}

void loom_read_anchor(uint64_t *monotonic_ns, uint64_t *realtime_ns)
{
    /* The quickest of a few tries was not interrupted. */
    uint64_t shortest = LOOM_NEVER;
    for (int i = 0; i < 4; i++) {
        uint64_t before = loom_now();
        uint64_t real = loom_clock(CLOCK_REALTIME);
        uint64_t taken = loom_now() - before;
        if (taken < shortest) {
            shortest = taken;
            *monotonic_ns = before + taken / 2;
            *realtime_ns = real;
        }
    }
}
