/* Touches that many pages in ten steps. With a second argument, it lacks descriptors and dies. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "workload/probe/perfloom.h"

__attribute__((noinline)) static void touch(size_t pages)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory =
        mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((char *)memory, pages * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < pages; i++)
        memory[i * page] = 1;
    usleep((unsigned)pages * 200);
}

static void *rest(void *nothing)
{
    perfloom_region_begin("rest");
    perfloom_region_end("rest");
    return nothing;
}

int main(int argc, char **argv)
{
    perfloom_region_begin("solve");
    for (int i = 0; i < 10; i++) {
        perfloom_region_begin("step");
        touch(strtoul(argv[1], NULL, 10) / 10);
        perfloom_region_end("step");
    }
    perfloom_region_end("solve");
    if (argc > 2)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
    pthread_t thread;
    pthread_create(&thread, NULL, rest, NULL);
    pthread_join(thread, NULL);
    return argc > 2 ? raise(SIGKILL) : 0;
}
