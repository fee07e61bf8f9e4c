#include "workload/export/packets.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static void put(struct loom_packets *packets, const uint8_t *bytes, size_t count, uint64_t place)
{
    for (size_t done = 0; done < count && !packets->exporter->error.code;) {
        ssize_t size = pwrite(packets->fd, bytes + done, count - done, (off_t)(place + done));
        if (size > 0)
            done += (size_t)size;
        else if (size == 0 || errno != EINTR)
            loom_exporter_fail(packets->exporter, size ? errno : ENOSPC, NULL);
    }
}

void loom_packets_flush(struct loom_packets *packets)
{
    loom_exporter_require(packets->exporter, !packets->out.failed);
    put(packets, packets->out.data, packets->out.size, packets->written);
    packets->written += packets->out.size;
    packets->out.size = 0;
}

void loom_packets_patch(struct loom_packets *packets, uint64_t place, uint64_t value)
{
    if (place < packets->written)
        put(packets, (const uint8_t *)&value, sizeof value, place);
    else if (!packets->exporter->error.code)
        memcpy(packets->out.data + (place - packets->written), &value, sizeof value);
}
