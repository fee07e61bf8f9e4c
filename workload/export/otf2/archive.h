/* libotf2's archive, with its memory bounded and its errors caught. */
#ifndef LOOM_EXPORT_OTF2_ARCHIVE_H
#define LOOM_EXPORT_OTF2_ARCHIVE_H

#include <otf2/otf2.h>

#include "workload/export/format.h"
#include "workload/export/label_ids.h"

/* Ready for loom_archive_open() when zeroed. Failures go to the exporter, and after one these
 * functions write nothing. */
struct loom_archive {
    struct loom_exporter *exporter;
    const char *folder; /* borrowed */
    OTF2_Archive *handle;
    OTF2_GlobalDefWriter *definitions;
    bool is_broken;         /* libotf2 itself has failed */
    OTF2_LocationRef model; /* one whose file of definitions libotf2 has written */
    OTF2_StringRef string_count;
    struct loom_label_ids recent_strings;
    struct loom_bytes text;
};

/* Makes one call of OTF2_GlobalDefWriter_WriteWHAT, whose arguments may define strings. */
#define LOOM_DEFINE(archive, what, ...)                                                            \
    loom_archive_check(                                                                            \
        archive, OTF2_GlobalDefWriter_Write##what(loom_archive_writer(archive), __VA_ARGS__))

/* OTF2 3 added a last argument to some definitions. */
#if OTF2_VERSION_MAJOR >= 3
#define LOOM_AND_SINCE_3(argument) , argument
#else
#define LOOM_AND_SINCE_3(argument)
#endif

/* libotf2 refuses NULL, which keeps it from files that have failed. */
static inline OTF2_GlobalDefWriter *loom_archive_writer(const struct loom_archive *archive)
{
    return archive->exporter->error.code ? NULL : archive->definitions;
}

void loom_archive_open(struct loom_archive *archive, struct loom_exporter *exporter,
                       const char *folder);

/* Takes what a function of libotf2 returned. Returns whether all has gone well so far. */
bool loom_archive_check(struct loom_archive *archive, OTF2_ErrorCode code);

/* Defines a string, escaped, unless it has lately been defined. */
OTF2_StringRef loom_archive_bytes(struct loom_archive *archive, const char *text, size_t size);
OTF2_StringRef loom_archive_string(struct loom_archive *archive, const char *text);

/* NULL after a failure. An open location takes a descriptor and over 4 MiB. */
OTF2_EvtWriter *loom_archive_begin_location(struct loom_archive *archive, OTF2_LocationRef id);

/* Returns the number of its events. */
uint64_t loom_archive_end_location(struct loom_archive *archive, OTF2_EvtWriter *writer);

/* Completes the files, unless something has failed. It may be called again. */
void loom_archive_close(struct loom_archive *archive);

#endif
