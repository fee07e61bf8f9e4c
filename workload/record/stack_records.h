/* The records of sampled call stacks. Each kind of thing has ids of its own, from 1, and is written
 * before whatever refers to it. See docs/format.md. */
#ifndef LOOM_RECORD_STACK_RECORDS_H
#define LOOM_RECORD_STACK_RECORDS_H

#include "workload/base/containers.h"
#include "workload/base/schema.h"

/* The most frames that are unwound, not counting inlined functions. */
#define LOOM_MAX_STACK_DEPTH 1024
#define LOOM_MAX_STACK_BYTES 61440
#define LOOM_MAX_STACK_FREQUENCY 100000

enum loom_unwinding {
    LOOM_UNWINDING_NONE = 0, /* stacks are not sampled */
    LOOM_UNWINDING_DWARF = 1,
    LOOM_UNWINDING_FRAME_POINTERS = 2,
};

/* In a request, what is NULL or 0 is for the unwinder to choose. A run has what it chose. */
struct loom_stack_settings {
    uint64_t unwinding;
    char *event;
    uint64_t frequency;   /* samples a second; or else */
    uint64_t period;      /* events a sample */
    uint64_t bytes;       /* of the stack that the kernel copies */
    uint64_t asks_python; /* we made Python write its maps, so they are ours to remove */
    char *unit;           /* of the event, and so of a sample's weight: "ns" for a clock */
    uint64_t modes;       /* that are sampled, as in a column */
    uint64_t ring_bytes;  /* on each CPU */
    /* What the machine allowed, so that no advice goes beyond it. 0 if unknown. */
    uint64_t most_frequency;
    uint64_t most_ring_bytes; /* with locked memory to spare */
};

/* A program, a library, the kernel, or code that was made while running. */
struct loom_module {
    uint64_t id;
    char *path;     /* or a name in brackets, such as [kernel] */
    char *build_id; /* in hexadecimal, or NULL */
};

struct loom_source_file {
    uint64_t id;
    char *path;
};

enum loom_code {
    LOOM_CODE_NATIVE = 0,
    LOOM_CODE_KERNEL = 1,
    LOOM_CODE_JIT = 2,
    LOOM_CODE_PYTHON = 3,
    LOOM_CODE_CUT = 4, /* no function: the outermost frame of a stack whose start is unknown */

    /* No record has these. A reader gives them to traced calls. */
    LOOM_CODE_BUILTIN = 256,
    LOOM_CODE_MPI,
    LOOM_CODE_REGION,
};

/* A later one with the same id replaces it: some JIT compilers name their code only at the end. */
struct loom_function {
    uint64_t id;
    char *name;
    uint64_t code;
    uint64_t module; /* 0 for none */
    uint64_t file;   /* where it is defined; 0 if unknown */
    uint64_t line;
};

/* A line of a function: where the sample fell, or where it called the next frame. */
struct loom_place {
    uint64_t id;
    uint64_t function;
    uint64_t file; /* 0 if unknown */
    uint64_t line;
    uint64_t is_inlined; /* into the frame that is its caller */
};

/* A thread under one name. After an exec or a renaming, it is another task. */
struct loom_task {
    uint64_t id;
    uint64_t pid;
    uint64_t tid;
    char *name;
    char *process_name;
    uint64_t rank; /* a reader takes it from the folder */
};

/* What is new since the last such record. */
struct loom_stack_names {
    struct loom_list modules;
    struct loom_list files;
    struct loom_list functions;
    struct loom_list places;
    struct loom_list tasks;
};

/* A record of stacks is rows, as in rows.h. A stack is its innermost place and the stack of its
 * callers, which has a lower id, or is 0 for none. */
enum { LOOM_STACK_ID, LOOM_STACK_CALLERS, LOOM_STACK_PLACE, LOOM_STACK_WIDTH };

/* So is a record of samples. The time is of the monotonic clock, and may go back a little between
 * CPUs. The weight is how many events the sample stands for. */
enum {
    LOOM_STACK_SAMPLE_TIME,
    LOOM_STACK_SAMPLE_TASK,
    LOOM_STACK_SAMPLE_STACK,
    LOOM_STACK_SAMPLE_WEIGHT,
    LOOM_STACK_SAMPLE_WIDTH
};

/* Where the sampling stands, since its start. Each replaces the one before. */
struct loom_stack_tally {
    uint64_t samples;
    uint64_t weight;      /* of those samples */
    uint64_t cut;         /* those of them whose stack is cut */
    uint64_t too_deep;    /* those of these that are cut because the copy of the stack ended */
    uint64_t lost;        /* further ones, for which there was no room */
    uint64_t throttled;   /* times that the kernel paused the sampling */
    uint64_t definitions; /* records of names and of stacks */
    uint64_t count;       /* of the event, at the end; 0 if that would include idle time */
    uint64_t running_ns;  /* these two as in a total, at the end */
    uint64_t lost_ns;
    struct loom_list notes; /* sentences about what is missing, and the remedy */
    char *failure;          /* why the sampling ended early, or NULL */
    uint64_t has_ended;     /* as it should */
};

extern const struct loom_schema loom_stack_settings_schema;
extern const struct loom_schema loom_module_schema;
extern const struct loom_schema loom_source_file_schema;
extern const struct loom_schema loom_function_schema;
extern const struct loom_schema loom_place_schema;
extern const struct loom_schema loom_task_schema;
extern const struct loom_schema loom_stack_names_schema;
extern const struct loom_schema loom_stack_tally_schema;

#endif
