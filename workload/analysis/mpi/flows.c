#include "workload/analysis/mpi/flows.h"

/* clang-format off */
LOOM_SCHEMA(loom_mpi_account,
    LOOM_FIELD(1, UNSIGNED, loom_mpi_account, rank),
    LOOM_FIELD(2, TEXT, loom_mpi_account, name),
    LOOM_FIELD(3, UNSIGNED, loom_mpi_account, sent),
    LOOM_FIELD(4, UNSIGNED, loom_mpi_account, received),
    LOOM_FIELD(5, UNSIGNED, loom_mpi_account, late_ns),
    LOOM_FIELD(6, UNSIGNED, loom_mpi_account, is_unsure));

LOOM_SCHEMA(loom_pair,
    LOOM_FIELD(1, UNSIGNED, loom_pair, sender),
    LOOM_FIELD(2, UNSIGNED, loom_pair, receiver),
    LOOM_FIELD(3, UNSIGNED, loom_pair, messages),
    LOOM_FIELD(4, UNSIGNED, loom_pair, bytes),
    LOOM_FIELD(5, UNSIGNED, loom_pair, late_ns),
    LOOM_FIELD(6, UNSIGNED, loom_pair, unreceived),
    LOOM_FIELD(7, UNSIGNED, loom_pair, unsent),
    LOOM_FIELD(8, UNSIGNED, loom_pair, early),
    LOOM_FIELD(9, SIGNED, loom_pair, lead_ns),
    LOOM_FIELD(10, UNSIGNED, loom_pair, unsure));

LOOM_SCHEMA(loom_delivery,
    LOOM_FIELD(1, UNSIGNED, loom_delivery, sender),
    LOOM_FIELD(2, UNSIGNED, loom_delivery, receiver),
    LOOM_FIELD(3, SIGNED, loom_delivery, tag),
    LOOM_FIELD(4, UNSIGNED, loom_delivery, bytes),
    LOOM_FIELD(5, UNSIGNED, loom_delivery, sent_ns),
    LOOM_FIELD(6, UNSIGNED, loom_delivery, received_ns));

LOOM_SCHEMA(loom_flows,
    LOOM_ITEMS(1, loom_mpi_account, loom_flows, accounts),
    LOOM_ITEMS(2, loom_pair, loom_flows, pairs),
    LOOM_ITEMS(3, loom_delivery, loom_flows, deliveries),
    LOOM_FIELD(4, UNSIGNED, loom_flows, foreign));
/* clang-format on */
