/* The service's jobs and clients, and what the clients ask of the jobs. */
#ifndef LOOM_DAEMON_JOB_TABLE_H
#define LOOM_DAEMON_JOB_TABLE_H

#include "daemon/service_job.h"

#define LOOM_MAX_JOBS 1024 /* that run at once */
#define LOOM_MAX_FINISHED_JOBS 100
#define LOOM_MAX_PEERS 256

struct loom_peer {
    struct loom_channel channel;
    int stdio[3];
    enum {
        LOOM_PEER_SILENT, /* it has made no call yet */
        LOOM_PEER_SUBMITTING,
        LOOM_PEER_FOLLOWING,
        LOOM_PEER_AWAITING_EXIT,
        LOOM_PEER_SERVED, /* to be closed once all is sent */
    } state;
    struct loom_service_job *job;
};

/* Both arrays have the oldest first. Zero it, and set the last two fields. */
struct loom_job_table {
    struct loom_service_job *jobs[LOOM_MAX_JOBS + LOOM_MAX_FINISHED_JOBS];
    size_t job_count;
    struct loom_peer peers[LOOM_MAX_PEERS];
    size_t peer_count;
    bool is_stopping;
    bool needs_sweep; /* a job has started or ended */
    uint64_t jobs_started;
    uint64_t forgotten_missed;

    char *metrics;
    struct rlimit files; /* for the targets */
};

/* Takes over `socket`. */
void loom_job_table_admit(struct loom_job_table *table, int socket);

/* These two may end jobs and peers, but only loom_job_table_sweep() moves any in the arrays. */
void loom_job_table_attend_peer(struct loom_job_table *table, struct loom_peer *peer);
void loom_job_table_attend_job(struct loom_job_table *table, struct loom_service_job *job);

/* Sends what waits, and removes what is finished. */
void loom_job_table_sweep(struct loom_job_table *table);

/* Stops every job, and accepts no more. */
void loom_job_table_stop(struct loom_job_table *table);

size_t loom_job_table_running(const struct loom_job_table *table);

#endif
