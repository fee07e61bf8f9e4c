#include "workload/export/pprof/pprof_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "workload/export/sink.h"

enum { STRING_TABLE = 6 };

void loom_pprof_open(struct loom_pprof_file *file, struct loom_exporter *exporter, int fd)
{
    *file = (struct loom_pprof_file){exporter};
    int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (own < 0) {
        loom_exporter_fail(exporter, errno, NULL);
        return;
    }
    file->gzip = gzdopen(own, "wb");
    if (!loom_exporter_require(exporter, file->gzip))
        close(own);
}

static void check(struct loom_pprof_file *file, int status)
{
    if (status == Z_ERRNO)
        loom_exporter_fail(file->exporter, errno ? errno : EIO, NULL);
    else
        loom_exporter_require(file->exporter, status == Z_OK);
}

static void flush(struct loom_pprof_file *file)
{
    struct loom_bytes *out = &file->out;
    int status = Z_OK;
    loom_exporter_require(file->exporter, !out->failed);
    if (!file->exporter->error.code && gzfwrite(out->data, 1, out->size, file->gzip) < out->size)
        gzerror(file->gzip, &status);
    check(file, status);
    out->size = 0;
}

void loom_pprof_text(struct loom_pprof_file *file, unsigned tag, const char *text)
{
    if (!text)
        return;
    size_t place = loom_label_ids_add(&file->strings, &(struct loom_label){0, (char *)text});
    loom_exporter_require(file->exporter, place != LOOM_ABSENT);
    loom_proto_number(&file->out, tag, place + 1);
}

void loom_pprof_end(struct loom_pprof_file *file, size_t start)
{
    loom_proto_end(&file->out, start);
    if (file->out.size >= LOOM_FLUSH_BYTES || file->out.failed)
        flush(file);
}

void loom_pprof_finish(struct loom_pprof_file *file)
{
    /* The first string has to be the empty one. */
    loom_proto_text(&file->out, STRING_TABLE, "");
    LOOM_EACH(struct loom_label, string, file->strings.labels)
        loom_proto_text(&file->out, STRING_TABLE, string->text);
    flush(file);
    check(file, gzclose(file->gzip));
    file->gzip = NULL;
}

void loom_pprof_close(struct loom_pprof_file *file)
{
    if (file->gzip)
        gzclose(file->gzip);
    file->gzip = NULL;
    loom_bytes_free(&file->out);
    loom_label_ids_free(&file->strings);
}
