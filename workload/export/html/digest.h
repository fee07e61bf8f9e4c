/* An exporter that reduces a recording of any length to what one page can draw. It writes tables of
 * doubles, each after its number of rows and of columns, and then the names, each with a NUL.
 * python/profiler/_outputs/html/digest.py reads them. */
#ifndef LOOM_EXPORT_HTML_DIGEST_H
#define LOOM_EXPORT_HTML_DIGEST_H

#include "workload/export/exporter.h"

/* Writes to the empty file `fd`, which it borrows. What lies outside the time axis counts only for
 * the whole run. Rates are kept for `most_series` events, in bins of 2 to the `bin_shift` steps.
 * Without `has_calls`, the only calls are MPI's. */
struct loom_exporter *loom_exporter_open_digest(int fd, uint64_t start_ns, uint64_t length_ns,
                                                uint64_t step_ns, unsigned bin_shift,
                                                unsigned most_series, bool has_calls,
                                                struct loom_error *error);

#endif
