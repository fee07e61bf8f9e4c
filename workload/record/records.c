#include "workload/record/records.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "workload/base/anchor.h"
#include "workload/base/files.h"
#include "workload/base/text.h"

/* clang-format off */
LOOM_SCHEMA(loom_header,
    LOOM_FIELD(1, TEXT, loom_header, host),
    LOOM_FIELD(2, TEXT, loom_header, kernel),
    LOOM_FIELD(3, UNSIGNED, loom_header, pid),
    LOOM_FIELD(4, UNSIGNED, loom_header, rank),
    LOOM_FIELD(5, UNSIGNED, loom_header, monotonic_ns),
    LOOM_FIELD(6, UNSIGNED, loom_header, realtime_ns),
    LOOM_FIELD(7, TEXT, loom_header, cpu),
    LOOM_FIELD(8, UNSIGNED, loom_header, cpu_count),
    LOOM_FIELD(9, UNSIGNED, loom_header, rank_count),
    LOOM_FIELD(10, UNSIGNED, loom_header, clock));

LOOM_SCHEMA(loom_operand,
    LOOM_FIELD(1, UNSIGNED, loom_operand, group),
    LOOM_FIELD(2, UNSIGNED, loom_operand, member),
    LOOM_FIELD(3, UNSIGNED, loom_operand, term),
    LOOM_FIELD(4, SIGNED, loom_operand, weight));

LOOM_SCHEMA(loom_column,
    LOOM_FIELD(1, TEXT, loom_column, name),
    LOOM_FIELD(2, TEXT, loom_column, generic),
    LOOM_FIELD(3, TEXT, loom_column, unit),
    LOOM_FIELD(4, TEXT, loom_column, reason),
    LOOM_FIELD(5, TEXT, loom_column, note),
    LOOM_FIELD(6, REAL, loom_column, scale),
    LOOM_FIELD(7, UNSIGNED, loom_column, modes),
    LOOM_FIELD(8, UNSIGNED, loom_column, flags),
    LOOM_FIELD(9, UNSIGNED, loom_column, group),
    LOOM_ITEMS(10, loom_operand, loom_column, operands),
    LOOM_FIELD(11, UNSIGNED, loom_column, cpu));

LOOM_SCHEMA(loom_group_shape,
    LOOM_FIELD(1, UNSIGNED, loom_group_shape, size));

LOOM_SCHEMA(loom_wanted,
    LOOM_FIELD(1, TEXT, loom_wanted, name),
    LOOM_FIELD(2, UNSIGNED, loom_wanted, group));

LOOM_SCHEMA(loom_rule,
    LOOM_FIELD(1, TEXT, loom_rule, pattern),
    LOOM_FIELD(2, UNSIGNED, loom_rule, includes),
    LOOM_FIELD(3, UNSIGNED, loom_rule, is_for_files));

LOOM_SCHEMA(loom_call_settings,
    LOOM_FIELD(1, UNSIGNED, loom_call_settings, is_wanted),
    LOOM_FIELD(2, UNSIGNED, loom_call_settings, has_c_calls),
    LOOM_FIELD(3, UNSIGNED, loom_call_settings, has_native_calls),
    LOOM_FIELD(4, UNSIGNED, loom_call_settings, has_readings),
    LOOM_FIELD(5, UNSIGNED, loom_call_settings, is_folded),
    LOOM_ITEMS(6, loom_rule, loom_call_settings, rules));

LOOM_SCHEMA(loom_probe_settings,
    LOOM_FIELD(1, UNSIGNED, loom_probe_settings, is_wanted),
    LOOM_ITEMS(2, loom_wanted, loom_probe_settings, events),
    LOOM_FIELD(3, UNSIGNED, loom_probe_settings, per_thread),
    LOOM_FIELD(4, UNSIGNED, loom_probe_settings, part_bytes),
    LOOM_FIELD(5, UNSIGNED, loom_probe_settings, keep_parts),
    LOOM_STRUCT(6, loom_call_settings, loom_probe_settings, calls),
    LOOM_FIELD(7, UNSIGNED, loom_probe_settings, has_mpi),
    LOOM_FIELD(8, TEXT, loom_probe_settings, meeting),
    LOOM_FIELD(9, UNSIGNED, loom_probe_settings, is_known_to_fit));

LOOM_SCHEMA(loom_run,
    LOOM_MASKED(1, loom_run, argv),
    LOOM_FIELD(2, TEXT, loom_run, cwd),
    LOOM_FIELD(3, UNSIGNED, loom_run, period_ns),
    LOOM_ITEMS(4, loom_column, loom_run, columns),
    LOOM_ITEMS(5, loom_group_shape, loom_run, groups),
    LOOM_FIELD(6, UNSIGNED, loom_run, every),
    LOOM_FIELD(7, UNSIGNED, loom_run, trigger),
    LOOM_FIELD(8, UNSIGNED, loom_run, pid),
    LOOM_FIELD(9, TEXT, loom_run, cgroup),
    LOOM_FIELD(10, UNSIGNED, loom_run, system_wide),
    LOOM_MASKED(11, loom_run, pid_argv),
    LOOM_STRUCT(12, loom_probe_settings, loom_run, probe),
    LOOM_STRUCT(13, loom_stack_settings, loom_run, stacks));

LOOM_SCHEMA(loom_label,
    LOOM_FIELD(1, UNSIGNED, loom_label, id),
    LOOM_FIELD(2, TEXT, loom_label, text),
    LOOM_FIELD(3, TEXT, loom_label, file),
    LOOM_FIELD(4, UNSIGNED, loom_label, line),
    LOOM_FIELD(5, UNSIGNED, loom_label, kind),
    LOOM_FIELD(6, UNSIGNED, loom_label, call_type));

LOOM_SCHEMA(loom_started,
    LOOM_FIELD(1, UNSIGNED, loom_started, pid),
    LOOM_FIELD(2, UNSIGNED, loom_started, monotonic_ns));

LOOM_SCHEMA(loom_part,
    LOOM_FIELD(1, UNSIGNED, loom_part, index),
    LOOM_FIELD(2, UNSIGNED, loom_part, earlier_rows));

LOOM_SCHEMA(loom_number,
    LOOM_FIELD(1, UNSIGNED, loom_number, value));

LOOM_SCHEMA(loom_thread,
    LOOM_FIELD(1, UNSIGNED, loom_thread, tid),
    LOOM_FIELD(2, TEXT, loom_thread, name),
    LOOM_ITEMS(3, loom_number, loom_thread, reading));

LOOM_SCHEMA(loom_end,
    LOOM_FIELD(1, SIGNED, loom_end, returncode),
    LOOM_FIELD(2, UNSIGNED, loom_end, ending),
    LOOM_FIELD(3, UNSIGNED, loom_end, ticks),
    LOOM_FIELD(4, UNSIGNED, loom_end, user_ns),
    LOOM_FIELD(5, UNSIGNED, loom_end, system_ns),
    LOOM_FIELD(6, UNSIGNED, loom_end, lost),
    LOOM_FIELD(7, UNSIGNED, loom_end, throttled),
    LOOM_FIELD(8, UNSIGNED, loom_end, polling));

LOOM_SCHEMA(loom_failure,
    LOOM_FIELD(1, UNSIGNED, loom_failure, fault),
    LOOM_FIELD(2, UNSIGNED, loom_failure, code),
    LOOM_FIELD(3, TEXT, loom_failure, message));
/* clang-format on */

/* Not from /proc/cpuinfo: older kernels measure each CPU's frequency for it, which takes 10 ms. */
static char *name_cpu(char name[64])
{
#if defined(__x86_64__)
    unsigned words[13] = {0};
    for (unsigned i = 0; i < 12; i += 4)
        __cpuid(0x80000002 + i / 4, words[i], words[i + 1], words[i + 2], words[i + 3]);
    memcpy(name, words, sizeof words);
#else
    char id[32];
    loom_read_text(AT_FDCWD, id, sizeof id,
                   "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
    unsigned long midr = strtoul(id, NULL, 16);
    snprintf(name, 64, "Arm, implementer %#lx, part %#lx", midr >> 24 & 0xff, midr >> 4 & 0xfff);
#endif
    return loom_trim(name);
}

void loom_put_own_header(struct loom_bytes *out)
{
    char cpu[64];
    struct utsname system = {0};
    uname(&system);
    struct loom_header header = {
        .host = system.nodename,
        .kernel = system.release,
        .cpu = name_cpu(cpu),
        .cpu_count = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN),
        .pid = (uint64_t)getpid(),
        .clock = loom_identify_clock(),
    };
    loom_read_anchor(&header.monotonic_ns, &header.realtime_ns);
    loom_put_record(out, LOOM_RECORD_HEADER, &loom_header_schema, &header);
}

void loom_put_header(struct loom_bytes *out)
{
    loom_put_preamble(out);
    loom_put_own_header(out);
}

void loom_put_failure(struct loom_bytes *out, const struct loom_error *error)
{
    struct loom_failure failure = {error->fault, (uint64_t)error->code, (char *)error->message};
    loom_put_record(out, LOOM_RECORD_FAILURE, &loom_failure_schema, &failure);
}

int loom_get_failure(const struct loom_frame *frame, struct loom_error *error)
{
    struct loom_failure failure = {0};
    int status = loom_get_record(frame, &loom_failure_schema, &failure, error);
    if (status == 0)
        status =
            loom_fail(error, (enum loom_fault)(failure.fault & 0xff), (int)(failure.code & 0xfff),
                      "%s", failure.message ? failure.message : "");
    loom_schema_clear(&loom_failure_schema, &failure);
    return status;
}
