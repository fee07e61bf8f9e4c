/* workers threads|children COUNT ROUNDS: spins for ROUNDS in each of COUNT workers at once. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_WORKERS 64

void spin(uint64_t rounds);

static void *work(void *rounds)
{
    spin(*(const uint64_t *)rounds);
    return NULL;
}

static int in_threads(long count, uint64_t *rounds)
{
    pthread_t threads[MOST_WORKERS];
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, rounds) != 0)
            return 1;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

static int in_children(long count, uint64_t *rounds)
{
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        if (child < 0)
            return 1;
        if (child == 0) {
            work(rounds);
            _exit(0);
        }
    }
    while (wait(NULL) > 0) {}
    return 0;
}

int main(int argc, char **argv)
{
    long count = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
    if (count < 1 || count > MOST_WORKERS)
        return 2;
    static uint64_t rounds;
    rounds = strtoull(argv[3], NULL, 10);
    return (strcmp(argv[1], "threads") == 0 ? in_threads : in_children)(count, &rounds);
}
