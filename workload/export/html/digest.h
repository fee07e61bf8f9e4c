/* An exporter that reduces a recording of any length to what one page can draw. */
#ifndef LOOM_EXPORT_HTML_DIGEST_H
#define LOOM_EXPORT_HTML_DIGEST_H

#include "workload/export/exporter.h"

struct loom_digest;

extern const struct loom_schema loom_digest_schema;

/* What lies outside the time axis counts only for
 * the whole run. Rates are kept for `most_series` events, in bins of 2 to the `bin_shift` steps.
 * Without `has_calls`, the only calls are MPI's. */
struct loom_exporter *loom_exporter_open_digest(uint64_t start_ns, uint64_t length_ns,
                                                uint64_t step_ns, unsigned bin_shift,
                                                unsigned most_series, bool has_calls,
                                                struct loom_error *error);

/* Of such an exporter that has finished, also once it is closed. Borrowed until that is freed. */
const struct loom_digest *loom_digest_of(const struct loom_exporter *exporter);

#endif
