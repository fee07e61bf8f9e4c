/* Shows sampled stacks in Perfetto, as the PerfSample packets of its own profiler. */
#ifndef LOOM_EXPORT_PERFETTO_SAMPLES_H
#define LOOM_EXPORT_PERFETTO_SAMPLES_H

#include "workload/export/perfetto/tracks.h"

/* Writes all samples of the folder, once its calls have their tracks. */
void loom_perfetto_put_samples(struct loom_tracks *tracks, const struct loom_facts *facts);

#endif
