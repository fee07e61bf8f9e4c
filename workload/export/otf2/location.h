/* Writes the events of a process's threads, and of the sampler, each to its location. */
#ifndef LOOM_EXPORT_OTF2_LOCATION_H
#define LOOM_EXPORT_OTF2_LOCATION_H

#include "workload/export/otf2/definitions.h"
#include "workload/export/otf2/spool.h"
#include "workload/export/thread_counts.h"

/* The types of a struct loom_otf2_event. That of a sample is SAMPLE plus its unwind distance. */
enum { ENTER, LEAVE, SIGNED, UNSIGNED, TEXT, SWITCH, COUNT, REAL, PIECE_OF_MESSAGE };
enum { ENTER_CONTEXT = PIECE_OF_MESSAGE + 1, LEAVE_CONTEXT, SAMPLE };

/* What the locations share. */
struct loom_otf2_output {
    struct loom_archive archive;
    struct loom_definitions definitions;
    struct loom_spool spool;
    size_t open_locations;
    OTF2_AttributeList *attributes; /* in a trace that has samples */
};

/* Zeroed before its begin and after its end. */
struct loom_otf2_thread {
    struct loom_otf2_output *output;
    size_t location;
    OTF2_EvtWriter *writer; /* NULL while it is spooled */
    struct loom_list runs;
    struct loom_thread_counts totals;
    uint64_t last_ns;
    bool is_in_collective;
    struct loom_message message; /* that collective, or what is coming back from the spool */

    /* In a trace that has samples. */
    struct loom_sampled_thread *sampled; /* or NULL */
    uint32_t entered;                    /* the context of the calls and regions that it is in */
    uint32_t context;                    /* where its last event left it */
};

/* `location` is what a function that adds a definition returned. */
void loom_location_begin(struct loom_otf2_output *output, struct loom_otf2_thread *thread,
                         size_t location, uint64_t time);

void loom_location_put(struct loom_otf2_thread *thread, const struct loom_otf2_event *event);

/* Takes one from loom_otf2_translate(). */
void loom_location_put_message(struct loom_otf2_thread *thread, uint64_t time,
                               const struct loom_message *message);

/* Ends the blocking collective that the thread is in, if any. */
void loom_location_end_collective(struct loom_otf2_thread *thread, uint64_t time);

/* Accepts one that has not begun. */
void loom_location_end(struct loom_otf2_thread *thread);

#endif
