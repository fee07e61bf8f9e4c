/* Chooses the sums that a page has room for, by setting their heirs. */
#ifndef LOOM_EXPORT_HTML_PRUNING_H
#define LOOM_EXPORT_HTML_PRUNING_H

#include "workload/export/html/sums.h"

/* Keeps the entries that are among the `most` highest in any figure. */
void loom_prune_list(struct loom_sums *sums, size_t most);

/* Keeps the `most` heaviest paths, and gives the others to paths of LOOM_OTHERS. */
void loom_prune_paths(struct loom_sums *paths, size_t most);

#endif
