/* What each format gives to an exporter. */
#ifndef LOOM_EXPORT_FORMAT_H
#define LOOM_EXPORT_FORMAT_H

#include "workload/analysis/marks/visitor.h"
#include "workload/export/exporter.h"
#include "workload/export/sample_index.h"

/* The first member of a format's own struct, which comes from malloc(). */
struct loom_exporter {
    struct loom_visitor visitor;
    /* These four may be NULL, and are not called after a failure. */
    void (*begin_folder)(struct loom_exporter *exporter, const struct loom_facts *facts);
    /* One cell of the sampler's rows, if it was counted. The time never goes back in a folder. */
    void (*put_count)(struct loom_exporter *exporter, const struct loom_facts *facts, size_t column,
                      uint64_t time_ns, int64_t count);
    void (*end_folder)(struct loom_exporter *exporter, const struct loom_facts *facts);
    void (*finish)(struct loom_exporter *exporter);
    /* Releases all but the struct itself and its result. */
    void (*close)(struct loom_exporter *exporter);
    /* The folder's samples are in `stacks`, and its calls are yet to come. Like the four above. */
    void (*take_stacks)(struct loom_exporter *exporter, const struct loom_facts *facts);
    /* Releases what is still read after the close, if it is not NULL. */
    void (*free_result)(struct loom_exporter *exporter);

    uint32_t rank_count;
    struct loom_list rank_numbers; /* uint32_t for each place; empty if those are the ranks */
    size_t folders;                /* that have begun */
    uint64_t rows;                 /* that have been put */
    uint64_t monotonic_ns;         /* one moment, on the common clock and on the wall */
    uint64_t realtime_ns;
    struct loom_list remarks;
    const struct loom_cut_operations *cut_operations; /* or NULL */
    struct loom_profile *profile;                     /* or NULL */

    /* Of the folder. */
    int32_t folder_rank;
    int32_t launched_rank; /* it is known as well when the folder is exported alone */
    struct loom_map ranks;
    struct loom_map local_ranks; /* by pid */
    struct loom_sample_index stacks;
    struct loom_alignment alignment;
    uint64_t row_ns;
    uint64_t row_before_ns; /* also if that row had no counts; 0 for the first */

    struct loom_error error; /* the first failure, as a visitor can return none */
};

/* Of a process of the folder, or LOOM_NO_RANK. */
int32_t loom_exporter_rank_of(const struct loom_exporter *exporter,
                              const struct loom_header *header);

/* The same for a sampled process. */
int32_t loom_exporter_rank_with(const struct loom_exporter *exporter, uint64_t pid);

/* The rank that a sampled process is, or else that in whose folder it is, or LOOM_NO_RANK. */
int32_t loom_exporter_rank_around(const struct loom_exporter *exporter, uint64_t pid);

/* The samples of a thread that has moments, or NULL. `rank` is what its process is. */
struct loom_sampled_thread *loom_exporter_sampled(const struct loom_exporter *exporter,
                                                  uint64_t pid, int32_t rank, uint32_t tid);

/* Notes that writing failed with the errno `code`. `cause` may be NULL. */
void loom_exporter_fail(struct loom_exporter *exporter, int code, const char *cause);

/* Returns `has_memory`, and notes the failure if it is false. */
bool loom_exporter_require(struct loom_exporter *exporter, bool has_memory);

/* The item `index` of `list`, which grows to have it. NULL after a failure. */
static inline void *loom_exporter_slot(struct loom_exporter *exporter, struct loom_list *list,
                                       size_t index, size_t item_size)
{
    while (list->count <= index && !exporter->error.code)
        loom_exporter_require(exporter, loom_list_add(list, item_size));
    return exporter->error.code ? NULL : (char *)list->items + index * item_size;
}

/* The command line of what a run measures. It may be empty. */
static inline const struct loom_list *loom_command_of(const struct loom_run *run)
{
    return run->argv.count ? &run->argv : &run->pid_argv;
}

/* What the OTF2 writer's shared object exports. */
typedef struct loom_exporter *loom_otf2_opener(const char *folder, struct loom_error *error);

/* The number to show. See loom_exporter_renumber_rank(). */
static inline uint32_t loom_exporter_rank_at(const struct loom_exporter *exporter, uint32_t place)
{
    const struct loom_list *numbers = &exporter->rank_numbers;
    return place < numbers->count ? *LOOM_AT(uint32_t, *numbers, place) : place;
}

#endif
