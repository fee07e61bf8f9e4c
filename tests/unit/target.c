/* A program whose counts are known: target ACTION NUMBER. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKERS 4
#define BROKEN 99

/* Where the tests put their breakpoint. It is free with and without ASan's shadow memory. */
#define WATCHED_ADDRESS 0x20000000

static size_t number;

static void *touch_pages(void *unused)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = (number + 1) * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        _exit(BROKEN);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < number; i++)
        ((volatile char *)memory)[i * page] = 1;
    munmap(memory, size);
    return unused;
}

static void touch_in_threads(void)
{
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        if (pthread_create(&threads[i], NULL, touch_pages, NULL) != 0)
            _exit(BROKEN);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
}

static void touch_in_children(void)
{
    for (int i = 0; i < WORKERS; i++) {
        if (fork() == 0) {
            touch_pages(NULL);
            _exit(0);
        }
    }
    while (wait(NULL) > 0) {}
}

/* Touches as many pages as each number on its input says, and echoes the number. */
static void touch_on_request(void)
{
    while (read(STDIN_FILENO, &number, sizeof number) == sizeof number) {
        touch_pages(NULL);
        if (write(STDOUT_FILENO, &number, sizeof number) != sizeof number)
            _exit(BROKEN);
    }
}

static void store_to_watched_address(void)
{
    volatile uint32_t *watched = mmap((void *)WATCHED_ADDRESS, 1, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if ((uintptr_t)watched != WATCHED_ADDRESS)
        _exit(BROKEN);
    for (size_t i = 0; i < number; i++)
        *watched = 1;
}

static void die_of_signal(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal((int)number, SIG_DFL);
    raise((int)number);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return BROKEN;
    const char *action = argv[1];
    number = strtoul(argv[2], NULL, 10);
    if (strcmp(action, "pages") == 0)
        touch_pages(NULL);
    else if (strcmp(action, "threads") == 0)
        touch_in_threads();
    else if (strcmp(action, "children") == 0)
        touch_in_children();
    else if (strcmp(action, "serve") == 0)
        touch_on_request();
    else if (strcmp(action, "stores") == 0)
        store_to_watched_address();
    else if (strcmp(action, "sleep-ms") == 0)
        usleep((useconds_t)number * 1000);
    else if (strcmp(action, "signal") == 0)
        die_of_signal();
    else
        _exit(strcmp(action, "exit") == 0 ? (int)number : BROKEN);
    /* Not exit(): in a sanitizer build, that would start a leak check and add to the counts. */
    _exit(0);
}
