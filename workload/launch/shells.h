/* A shell sits on SIGINT and SIGQUIT until its command has ended, as it expects that a terminal has
 * sent them to both. */
#ifndef LOOM_LAUNCH_SHELLS_H
#define LOOM_LAUNCH_SHELLS_H

/* Signals `pid`. If that is a shell, it does the same for its children in its process group. */
void loom_signal_with_commands(int pid, int signal);

#endif
