/* The records of a measurement, in the order in which they come. See docs/format.md. */
#ifndef LOOM_RECORD_RECORDS_H
#define LOOM_RECORD_RECORDS_H

#include "workload/record/fields.h"
#include "workload/record/stack_records.h"

enum loom_record_kind {
    LOOM_RECORD_HEADER = 1,
    LOOM_RECORD_RUN = 2,
    LOOM_RECORD_STARTED = 3,
    LOOM_RECORD_ROWS = 4,
    LOOM_RECORD_FINAL_ROW = 5,
    LOOM_RECORD_END = 6,           /* the trailer: it marks a clean end */
    LOOM_RECORD_FAILURE = 7,       /* instead of any of the above, and then the last record */
    LOOM_RECORD_PART = 8,          /* after the start, if the rows that follow are not the first */
    LOOM_RECORD_THREAD = 9,        /* after the final row */
    LOOM_RECORD_SAVED_TOTALS = 10, /* these two stand for all rows in a result that was saved */
    LOOM_RECORD_SAVED_ROWS = 11,
    LOOM_RECORD_LAST_OF_SAMPLES = 11,
    LOOM_RECORD_NAME = 12, /* these are in the streams of probes */
    LOOM_RECORD_MARKS = 13,
    LOOM_RECORD_COMMUNICATOR = 14,
    LOOM_RECORD_CLOCK_OFFSET = 15,
    LOOM_RECORD_STACK_NAMES = 16, /* a recording has these two in a file that is never rotated */
    LOOM_RECORD_STACKS = 17,
    LOOM_RECORD_STACK_SAMPLES = 18,
    LOOM_RECORD_STACK_TALLY = 19,
    LOOM_RECORD_GONE = 22, /* see family_records.h for these three */
    LOOM_RECORD_LOSS = 23,
    LOOM_RECORD_INVENTORY = 24,
};

static inline bool loom_defines_stacks(unsigned kind)
{
    return kind == LOOM_RECORD_STACK_NAMES || kind == LOOM_RECORD_STACKS;
}

static inline bool loom_is_of_stacks(unsigned kind)
{
    return kind >= LOOM_RECORD_STACK_NAMES && kind <= LOOM_RECORD_STACK_TALLY;
}

/* Who wrote the stream, and one instant on both clocks. */
struct loom_header {
    char *host;
    char *kernel;
    char *cpu;
    uint64_t cpu_count;
    uint64_t pid;
    uint64_t rank; /* these two are only in the samples of a recording */
    uint64_t rank_count;
    uint64_t monotonic_ns;
    uint64_t realtime_ns;
    uint64_t clock; /* alike in all streams whose times are of one clock */
};

/* One counter's part in a column. The operands of one term watch the same time on different kinds
 * of core, so they are added before scaling. Terms are scaled apart, weighted and added. */
struct loom_operand {
    uint64_t group;
    uint64_t member;
    uint64_t term;
    int64_t weight; /* 0: only its running time is of use */
};

enum loom_column_flag {
    LOOM_COLUMN_USER_ONLY = 1,    /* kernel mode was wanted, and refused */
    LOOM_COLUMN_MACHINE_WIDE = 2, /* not the target's alone */
    LOOM_COLUMN_RAW_CODE = 4,     /* nothing checked that the CPU has this event */
    LOOM_COLUMN_PER_CPU = 8,      /* it counts on `cpu` alone */
};

struct loom_column {
    char *name;    /* as given */
    char *generic; /* perf's name for it, if it is one of the kernel's generic events */
    char *unit;
    char *reason; /* why it cannot be counted; such a column has no operands */
    char *note;
    double scale; /* count to unit; 0 for none */
    uint64_t modes;
    uint64_t flags;
    uint64_t group; /* as given */
    uint64_t cpu;
    struct loom_list operands;
};

/* A kernel group. In a row it takes 2 + size fields. */
struct loom_group_shape {
    uint64_t size;
};

struct loom_wanted {
    char *name;
    uint64_t group;
};

struct loom_rule {
    char *pattern; /* for fnmatch() */
    uint64_t includes;
    uint64_t is_for_files;
};

struct loom_call_settings {
    uint64_t is_wanted;
    uint64_t has_c_calls; /* of Python */
    uint64_t has_native_calls;
    uint64_t has_readings;
    uint64_t is_folded; /* only the call trees are kept */
    struct loom_list rules;
};

/* What to count for the regions in a program. */
struct loom_probe_settings {
    uint64_t is_wanted;
    struct loom_list events; /* struct loom_wanted; none for calls and times alone */
    uint64_t per_thread;     /* count the thread that is in the region, and not the process */
    uint64_t part_bytes;     /* as in struct loom_destination */
    uint64_t keep_parts;
    struct loom_call_settings calls;
    uint64_t has_mpi;
    uint64_t is_known_to_fit; /* the events are the sampler's, which has tried them on the PMU */
    char *meeting;            /* the folder that the ranks of the launch share, if any */
};

struct loom_run {
    struct loom_list argv; /* of the program that was started, if any */
    char *cwd;
    /* What is counted, if not that program: at most one of these three. */
    uint64_t pid;
    char *cgroup;
    uint64_t system_wide;
    struct loom_list pid_argv;
    uint64_t period_ns;
    uint64_t every; /* unless 0, a tick is this many events of the column `trigger` */
    uint64_t trigger;
    struct loom_list columns;
    struct loom_list groups;
    struct loom_probe_settings probe;
    struct loom_stack_settings stacks;
};

struct loom_started {
    uint64_t pid;
    uint64_t monotonic_ns; /* what the times of the rows count from */
};

struct loom_part {
    uint64_t index;        /* from 0 */
    uint64_t earlier_rows; /* of the samples; 0 in recordings of the first release */
};

enum loom_label_kind {
    LOOM_LABEL_REGION = 0, /* or a parameter */
    LOOM_LABEL_PYTHON = 1,
    LOOM_LABEL_BUILTIN = 2, /* a C function that Python called */
    LOOM_LABEL_NATIVE = 3,
    LOOM_LABEL_MPI = 4,
};

/* Each has its own price of tracing. */
enum loom_call_type {
    LOOM_CALL_NO_TYPE = 0,
    LOOM_CALL_PYTHON = 1,
    LOOM_CALL_CALLBACK = 2, /* a Python function that C calls, where that costs less to trace */
    LOOM_CALL_GENERATOR = 3,
    LOOM_CALL_BUILTIN = 4,
    LOOM_CALL_NATIVE = 5,
    LOOM_CALL_TYPES = 6,
};

/* The name of a region or a function. */
struct loom_label {
    uint64_t id; /* from 1 */
    char *text;
    char *file; /* of Python's source, or of a native program or library */
    uint64_t line;
    uint64_t kind;
    uint64_t call_type;
};

struct loom_number {
    uint64_t value;
};

/* One thread's share of the final row, with all that it started since the attach. */
struct loom_thread {
    uint64_t tid;
    char *name;
    struct loom_list reading; /* the fields of a row's groups */
};

enum loom_ending {
    LOOM_ENDED_BY_EXIT = 0,
    LOOM_ENDED_BY_TIMEOUT = 1,
    LOOM_ENDED_BY_REQUEST = 2,
};

/* Why rows every N events came from polling the counters, and not from the kernel's samples. */
enum loom_polling {
    LOOM_POLLING_NEVER = 0,
    LOOM_POLLING_FOR_THREADS = 1,
    LOOM_POLLING_FOR_THROTTLING = 2,
    LOOM_POLLING_FOR_REFUSAL = 3,
};

struct loom_end {
    int64_t returncode; /* negative for a signal */
    uint64_t ending;
    uint64_t ticks; /* that fell due */
    uint64_t user_ns;
    uint64_t system_ns;
    uint64_t lost; /* samples for which the kernel's ring had no room */
    uint64_t throttled;
    uint64_t polling;
};

struct loom_failure {
    uint64_t fault;
    uint64_t code;
    char *message;
};

extern const struct loom_schema loom_header_schema;
extern const struct loom_schema loom_operand_schema;
extern const struct loom_schema loom_column_schema;
extern const struct loom_schema loom_group_shape_schema;
extern const struct loom_schema loom_wanted_schema;
extern const struct loom_schema loom_probe_settings_schema;
extern const struct loom_schema loom_run_schema;
extern const struct loom_schema loom_label_schema;
extern const struct loom_schema loom_started_schema;
extern const struct loom_schema loom_part_schema;
extern const struct loom_schema loom_number_schema;
extern const struct loom_schema loom_thread_schema;
extern const struct loom_schema loom_end_schema;
extern const struct loom_schema loom_failure_schema;

/* Starts a stream: the preamble, and a header that describes the calling process. */
void loom_put_header(struct loom_bytes *out);

/* The header alone. */
void loom_put_own_header(struct loom_bytes *out);

void loom_put_failure(struct loom_bytes *out, const struct loom_error *error);

/* Turns a failure record back into `error`, and returns its -errno. */
int loom_get_failure(const struct loom_frame *frame, struct loom_error *error);

#endif
