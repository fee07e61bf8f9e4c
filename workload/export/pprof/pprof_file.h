/* Writes pprof's gzipped Profile message field by field, and keeps its table of strings. */
#ifndef LOOM_EXPORT_PPROF_PPROF_FILE_H
#define LOOM_EXPORT_PPROF_PPROF_FILE_H

#include <zlib.h>

#include "workload/export/format.h"
#include "workload/export/label_ids.h"
#include "workload/export/protobuf.h"

/* Failures go to the exporter. */
struct loom_pprof_file {
    struct loom_exporter *exporter;
    gzFile gzip;
    struct loom_bytes out;
    struct loom_label_ids strings;
};

/* Borrows `fd`. Close the file whatever happens. */
void loom_pprof_open(struct loom_pprof_file *file, struct loom_exporter *exporter, int fd);

/* Writes a field that is the index of `text`. NULL writes nothing. */
void loom_pprof_text(struct loom_pprof_file *file, unsigned tag, const char *text);

/* As loom_proto_end(), for a field of the profile itself. */
void loom_pprof_end(struct loom_pprof_file *file, size_t start);

void loom_pprof_finish(struct loom_pprof_file *file);
void loom_pprof_close(struct loom_pprof_file *file);

#endif
