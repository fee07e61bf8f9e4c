/* Python's marshal needs the GIL and malloc(), so its few types that pstats has are written here.
 */
#include "swig/cpython/mpiprof/pstats.h"

#include <fcntl.h>

#include "workload/base/clock.h"
#include "workload/base/containers.h"

enum { DICT = '{', END_OF_DICT = '0', TUPLE = ')', INT = 'i', LONG = 'l', FLOAT = 'g' };
enum { DIGIT_BITS = 15 };

/* A signal's stack may be small. */
static struct {
    int fd;
    int error;
    size_t size;
    char data[1 << 16];
} output;

/* strerror() is not async-signal-safe. */
static const char *error_texts[EHWPOISON + 1];

void loom_pstats_prepare(void)
{
    for (size_t i = 0; i < LOOM_COUNT(error_texts); i++)
        error_texts[i] = strdup(strerror((int)i));
}

static void flush(void)
{
    for (size_t done = 0; done < output.size && !output.error;) {
        ssize_t written = write(output.fd, output.data + done, output.size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            output.error = errno;
    }
    output.size = 0;
}

static void put_byte(int byte)
{
    if (output.size == sizeof output.data)
        flush();
    output.data[output.size++] = (char)byte;
}

static void put_bytes(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        put_byte(bytes[i]);
}

static void put_little_endian(uint64_t value, int size)
{
    for (int i = 0; i < size; i++)
        put_byte((uint8_t)(value >> 8 * i));
}

static void put_count(uint64_t count)
{
    if (count <= INT32_MAX) {
        put_byte(INT);
        put_little_endian(count, 4);
        return;
    }
    uint64_t digits = 0;
    for (uint64_t rest = count; rest; rest >>= DIGIT_BITS)
        digits++;
    put_byte(LONG);
    put_little_endian(digits, 4);
    for (uint64_t rest = count; rest; rest >>= DIGIT_BITS)
        put_little_endian(rest % (1 << DIGIT_BITS), 2);
}

static void put_seconds(const struct loom_stopwatch *watch, uint64_t now)
{
    union {
        double value;
        uint64_t bits;
    } seconds = {(double)loom_stopwatch_read(watch, now) / 1e9};
    put_byte(FLOAT);
    put_little_endian(seconds.bits, 8);
}

/* A function's row is followed by a fifth field, and has its counts in the other order. */
static void put_row(const struct loom_profiled *named, const struct loom_call_sums *sums,
                    bool is_of_caller, uint64_t now)
{
    put_bytes(named->label, named->label_size);
    put_byte(TUPLE);
    put_byte(is_of_caller ? 4 : 5);
    put_count(is_of_caller ? sums->calls : sums->primitive);
    put_count(is_of_caller ? sums->primitive : sums->calls);
    put_seconds(&sums->own, now);
    put_seconds(&sums->total, now);
}

static void put_profile(const struct loom_call_profile *profile)
{
    uint64_t now = profile->end ? profile->end : loom_now();
    put_byte(DICT);
    for (const struct loom_profiled *one = profile->functions; one; one = one->next) {
        put_row(one, &one->sums, false, now);
        put_byte(DICT);
        for (const struct loom_caller *caller = one->callers; caller; caller = caller->next)
            put_row(caller->function, &caller->sums, true, now);
        put_byte(END_OF_DICT);
    }
    put_byte(END_OF_DICT);
}

/* Returns 0 or an error number. */
static int store(const struct loom_pstats_file *file)
{
    output.fd = open(file->draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (output.fd < 0)
        return errno;
    output.error = 0;
    put_profile(file->profile);
    put_bytes(file->signature, strlen(file->signature));
    flush();
    int error = output.error;
    if (close(output.fd) < 0 && !error)
        error = errno;
    if (!error && rename(file->draft, file->path) < 0)
        error = errno;
    unlink(error ? file->draft : file->earlier);
    return error;
}

/* In one piece, as ranks share the stream. A NULL ends the texts. */
static void say(const char *const *texts)
{
    output.fd = STDERR_FILENO;
    output.error = 0;
    for (; *texts; texts++)
        put_bytes(*texts, strlen(*texts));
    flush();
}

void loom_pstats_write(const struct loom_pstats_file *file)
{
    size_t error = (size_t)store(file);
    const char *reason = error < LOOM_COUNT(error_texts) ? error_texts[error] : NULL;
    if (error)
        say((const char *[]){"mpiprof: Cannot write ", file->path, ": ",
                             reason ? reason : "Unknown error", ". Give another path with -o.\n",
                             NULL});
    else if (file->profile->is_cut)
        say((const char *[]){"mpiprof: The profile ran out of memory, so ", file->path,
                             " lacks the calls from then on. Raise `ulimit -v`, or use `perfloom "
                             "record --calls`.\n",
                             NULL});
}
