#include "workload/export/sink.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static void put(struct loom_sink *sink, const uint8_t *bytes, size_t count, uint64_t place)
{
    for (size_t done = 0; done < count && !sink->exporter->error.code;) {
        ssize_t size = pwrite(sink->fd, bytes + done, count - done, (off_t)(place + done));
        if (size > 0)
            done += (size_t)size;
        else if (size == 0 || errno != EINTR)
            loom_exporter_fail(sink->exporter, size ? errno : ENOSPC, NULL);
    }
}

void loom_sink_flush(struct loom_sink *sink)
{
    loom_exporter_require(sink->exporter, !sink->out.failed);
    put(sink, sink->out.data, sink->out.size, sink->written);
    sink->written += sink->out.size;
    sink->out.size = 0;
}

void loom_sink_patch(struct loom_sink *sink, uint64_t place, uint64_t value)
{
    if (place < sink->written)
        put(sink, (const uint8_t *)&value, sizeof value, place);
    else if (!sink->exporter->error.code)
        memcpy(sink->out.data + (place - sink->written), &value, sizeof value);
}
