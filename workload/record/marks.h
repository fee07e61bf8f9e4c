/* What a thread stores each time that it enters or leaves a region. See docs/format.md. */
#ifndef LOOM_RECORD_MARKS_H
#define LOOM_RECORD_MARKS_H

#include "workload/record/rows.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The structs below are stored as they are."
#endif

/* A mark is a varint of its name's id and of this, and then varints of what the clock and each
 * field of a reading have gained since the mark before. */
enum loom_mark {
    LOOM_MARK_BEGIN,
    LOOM_MARK_RESUME,      /* a begin that is no new call */
    LOOM_MARK_END,         /* its begin may have come before the measurement's */
    LOOM_MARK_CHECKED_END, /* without a begin, it is the program's mistake */
    LOOM_MARK_CUT,         /* the thread or the measurement is ending */
};

#define LOOM_MARK_BITS 3

/* The id with which an end stands for the innermost region. */
#define LOOM_INNERMOST 0

/* The start of a record of marks. A lane is one thread's marks, from its first to its last. */
struct loom_chunk {
    uint32_t lane;
    uint32_t tid;
    uint32_t sequence; /* of this record in its lane */
    uint32_t flags;
};

enum loom_chunk_flag {
    LOOM_CHUNK_IS_LAST = 1,
    LOOM_CHUNK_IS_OF_FORK = 2, /* its thread may have been in regions already */
};

#define LOOM_SLOT_BYTES (32 << 10)

/* Where a lane's next record grows. A tail file is an array of these, mapped into the program, so
 * what is in them outlasts it. */
struct loom_slot {
    char magic[8];
    int32_t error; /* in the first slot: the errno with which writing stopped */
    uint32_t size; /* of `chunk` and the whole marks; 0 while there is nothing to read */
    struct loom_chunk chunk;
    uint8_t marks[LOOM_SLOT_BYTES - 32];
};

#endif
