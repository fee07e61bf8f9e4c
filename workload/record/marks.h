/* What a thread stores each time that it enters or leaves a region or a call.
 * See docs/format.md. */
#ifndef LOOM_RECORD_MARKS_H
#define LOOM_RECORD_MARKS_H

#include "workload/record/rows.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The structs below are stored as they are."
#endif

/* A mark is a head, which holds a name's id and its kind, and then varints of what the clock has
 * gained, and perhaps each field of a reading. A note ends with a value. */
enum loom_mark {
    LOOM_MARK_BEGIN,
    LOOM_MARK_RESUME,      /* a begin that is no new call */
    LOOM_MARK_END,         /* its begin may have come before the measurement's */
    LOOM_MARK_CHECKED_END, /* without a begin, it is the program's mistake */
    LOOM_MARK_CUT,         /* the thread or the measurement is ending */
    LOOM_MARK_CALL,
    LOOM_MARK_RETURN, /* from the innermost call */
    LOOM_MARK_RESUMED_CALL,

    /* The notes. Their heads are those of a cut with an id. */
    LOOM_MARK_LATER,        /* that many bytes follow, and its name says what they are: see below */
    LOOM_MARK_MORE_ENTRIES, /* the innermost region stands for that many more */
    LOOM_MARK_MORE_CALLS,
    LOOM_MARK_SIGNED, /* a parameter, zigzag-coded */
    LOOM_MARK_UNSIGNED,
    LOOM_MARK_TEXT,      /* that many bytes follow */
    LOOM_MARK_RECORDING, /* the program has switched it off (0) or on (1) */
    LOOM_MARK_MESSAGE,   /* that many bytes follow: see mpi_records.h */
};

/* The notes of the kind LOOM_MARK_LATER that this release knows. Their bytes are varints. */
enum loom_note {
    LOOM_NOTE_SPENT = 1,     /* nanoseconds since the mark before that were the tracer's */
    LOOM_NOTE_PRICES = 2,    /* from now on, for each type of call from 1 */
    LOOM_NOTE_TAKEN_OUT = 3, /* nanoseconds of the tracer's that folded marks no longer have */
};

/* What tracing adds to one call, in picoseconds. */
struct loom_price {
    uint32_t callee_ps; /* between its two marks */
    uint32_t caller_ps;
    uint32_t
        unwinding_ps; /* more for the caller, if calls went LOOM_DEEP levels further inside it */
};

#define LOOM_MOST_PRICE_PS 1000000000

/* A hook that nests in C fills the CPU's stack of return addresses within so many calls. */
#define LOOM_DEEP 5

#define LOOM_MARK_BITS 3
#define LOOM_MAX_NOTE 1024

static inline uint64_t loom_mark_head(enum loom_mark kind, uint64_t name)
{
    if (kind <= LOOM_MARK_RESUMED_CALL)
        return name << LOOM_MARK_BITS | kind;
    return (name << LOOM_MARK_BITS | (kind & 7)) << LOOM_MARK_BITS | LOOM_MARK_CUT;
}

static inline bool loom_is_of_call(enum loom_mark kind)
{
    return kind >= LOOM_MARK_CALL && kind <= LOOM_MARK_RESUMED_CALL;
}

static inline bool loom_has_reading(enum loom_mark kind, bool calls_have_readings)
{
    return kind <= LOOM_MARK_CUT || (calls_have_readings && loom_is_of_call(kind));
}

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

/* A mark, without its time and its reading. */
struct loom_step {
    enum loom_mark kind;
    uint32_t name;
    uint64_t value;   /* of a note */
    const char *text; /* borrowed from the record, with no NUL */
};

/* Reads one lane's records in turn. Ready for use when zeroed, but for the first two members. */
struct loom_decoder {
    size_t width; /* 1 for the time, and the fields of a reading */
    bool calls_have_readings;
    uint64_t *now; /* of the last mark that had each */
    struct loom_cursor marks;
    bool has_time; /* in this record, the first of which differs from 0 */
    bool has_reading;
};

/* False if out of memory. */
bool loom_decoder_begin(struct loom_decoder *decoder, const uint8_t *marks, size_t size);

void loom_decoder_take_note(struct loom_decoder *decoder, struct loom_step *step);

/* Returns false at the end of the record, and then `marks.failed` says if it was malformed. */
__attribute__((always_inline)) static inline bool loom_decoder_next(struct loom_decoder *decoder,
                                                                    struct loom_step *step)
{
    struct loom_cursor *marks = &decoder->marks;
    uint64_t *now = decoder->now;
    if (marks->at >= marks->end)
        return false;
    bool has_room = marks->end - marks->at >= (ptrdiff_t)2 * LOOM_VARINT_MAX;
    uint64_t head = has_room ? loom_varint_get_with_room(marks) : loom_varint_get(marks);
    uint64_t gain = has_room ? loom_varint_get_with_room(marks) : loom_varint_get(marks);
    uint64_t kind = head & 7;
    head >>= LOOM_MARK_BITS;
    if (kind == LOOM_MARK_CUT && head) {
        kind = 8 | (head & 7);
        head >>= LOOM_MARK_BITS;
    }
    marks->failed |= head > INT32_MAX;
    if (marks->failed)
        return false;
    step->kind = (enum loom_mark)kind;
    step->name = (uint32_t)head;
    now[0] = gain + (decoder->has_time ? now[0] : 0);
    decoder->has_time = true;
    if (loom_has_reading(step->kind, decoder->calls_have_readings)) {
        for (size_t i = 1; i < decoder->width; i++)
            now[i] = loom_varint_get(marks) + (decoder->has_reading ? now[i] : 0);
        decoder->has_reading = true;
    } else if (kind > LOOM_MARK_RESUMED_CALL) {
        loom_decoder_take_note(decoder, step);
    }
    return !marks->failed;
}

void loom_decoder_free(struct loom_decoder *decoder);

#endif
