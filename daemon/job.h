/* One measurement for one client. */
#ifndef LOOM_DAEMON_JOB_H
#define LOOM_DAEMON_JOB_H

/* Takes a request from `socket`, sends the stream back, and returns when the client is done with it
 * or gone. The client is the parent process. The job takes over the calling process, which must be
 * as loom_launch_prepare() wants it. */
void loom_job_serve(int socket);

#endif
