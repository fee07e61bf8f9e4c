/* Each event's counts in bins of time, over all folders. A bin keeps its lowest and its highest
 * row, so no peak is averaged away. */
#ifndef LOOM_EXPORT_HTML_RATES_H
#define LOOM_EXPORT_HTML_RATES_H

#include "workload/export/html/axis.h"

/* Ready for use when zeroed, but for the first four members. */
struct loom_rates {
    struct loom_exporter *exporter;
    struct loom_axis axis;
    uint64_t bin_ns;
    size_t most_series;
    struct loom_list series;
    struct loom_map by_event;
    struct loom_list columns; /* of the folder */
};

extern const struct loom_schema loom_rates_schema;

void loom_rates_begin_folder(struct loom_rates *rates, const struct loom_facts *facts);
void loom_rates_take(struct loom_rates *rates, const struct loom_facts *facts, size_t column,
                     uint64_t time_ns, int64_t count);

void loom_rates_free(struct loom_rates *rates);

#endif
