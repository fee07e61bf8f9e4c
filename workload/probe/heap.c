/* The allocator of libperfloom.so, for its own code alone. A mark may come from inside the
 * program's malloc(), or from a handler that has interrupted it, so that one can't be called. This
 * one takes no lock, and a sanitizer finds neither leaks nor races in what it does not know of. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A build with a sanitizer is there to have our own use of memory checked. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

__asm__(".hidden malloc, calloc, realloc, reallocarray, free, strdup, strndup");

#define FIRST_ARENA_BYTES ((size_t)256 << 10)
#define MOST_ARENAS 28
#define SMALLEST_ORDER 5
#define LARGEST_ORDER 40

/* The pages of a block this large go back to the kernel when it is freed. */
#define LARGE_BYTES ((size_t)128 << 10)

/* A list's head is a block's address, and above that a count of the changes, so that a thread
 * notices if the block was taken and came back. */
#define ADDRESS_BITS 44
#define ADDRESS_MASK ((UINT64_C(1) << ADDRESS_BITS) - 1)

/* It has two to the power of `order` bytes, with this header. */
struct block {
    _Alignas(16) _Atomic uint64_t next;
    size_t order;
};

/* Each is twice as large as the one before, is mapped when it is needed, and stays. */
static struct arena {
    _Atomic(char *) memory;
    atomic_size_t used;
} arenas[MOST_ARENAS];

static _Atomic uint64_t free_lists[LARGEST_ORDER + 1];

static char *map_arena(size_t index)
{
    size_t size = FIRST_ARENA_BYTES << index;
    char *known = atomic_load(&arenas[index].memory);
    if (known)
        return known;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (atomic_compare_exchange_strong(&arenas[index].memory, &known, memory))
        return memory;
    munmap(memory, size);
    return known;
}

static struct block *cut(size_t size)
{
    for (size_t i = 0; i < MOST_ARENAS; i++) {
        size_t used = atomic_load(&arenas[i].used);
        while (size <= (FIRST_ARENA_BYTES << i) - used) {
            char *memory = map_arena(i);
            if (!memory)
                return NULL;
            if (atomic_compare_exchange_weak(&arenas[i].used, &used, used + size))
                return (struct block *)(void *)(memory + used);
        }
    }
    return NULL;
}

static uint64_t successor(uint64_t head, uint64_t address)
{
    return ((head | ADDRESS_MASK) + 1) | (address & ADDRESS_MASK);
}

static struct block *reuse(size_t order)
{
    uint64_t head = atomic_load(&free_lists[order]);
    for (;;) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        struct block *block = (struct block *)((head & ADDRESS_MASK) * sizeof *block);
        if (!block || atomic_compare_exchange_weak(&free_lists[order], &head,
                                                   successor(head, atomic_load(&block->next))))
            return block;
    }
}

static size_t capacity(const struct block *block)
{
    return ((size_t)1 << block->order) - sizeof *block;
}

static void *take(size_t size, bool is_zeroed)
{
    size_t order = SMALLEST_ORDER;
    while (order <= LARGEST_ORDER && ((size_t)1 << order) - sizeof(struct block) < size)
        order++;
    struct block *block = order <= LARGEST_ORDER ? reuse(order) : NULL;
    if (block && is_zeroed)
        memset(block + 1, 0, size);
    if (!block && order <= LARGEST_ORDER)
        block = cut((size_t)1 << order);
    if (!block) {
        errno = ENOMEM;
        return NULL;
    }
    block->order = order;
    return block + 1;
}

static void give_back(struct block *block)
{
    if (capacity(block) >= LARGE_BYTES) {
        size_t page = (size_t)getpagesize();
        size_t skipped = -(uintptr_t)(block + 1) % page;
        int saved = errno;
        madvise((char *)(block + 1) + skipped, (capacity(block) - skipped) / page * page,
                MADV_DONTNEED);
        errno = saved;
    }
    _Atomic uint64_t *list = &free_lists[block->order];
    uint64_t address = (uintptr_t)block / sizeof *block;
    uint64_t head = atomic_load(list);
    do
        atomic_store(&block->next, head);
    while (!atomic_compare_exchange_weak(list, &head, successor(head, address)));
}

/* Otherwise the Python module or a library has handed it over. */
static bool is_ours(const void *pointer)
{
    for (size_t i = 0; i < MOST_ARENAS; i++) {
        uintptr_t memory = (uintptr_t)atomic_load(&arenas[i].memory);
        if (memory && (uintptr_t)pointer - memory < FIRST_ARENA_BYTES << i)
            return true;
    }
    return false;
}

static size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

static void *resize(void *old, size_t size)
{
    if (!old)
        return take(size, false);
    if (!is_ours(old))
        return ((void *(*)(void *, size_t))dlsym(RTLD_DEFAULT, "realloc"))(old, size);
    struct block *block = (struct block *)old - 1;
    if (size <= capacity(block))
        return old;
    void *larger = take(size, false);
    if (larger) {
        memcpy(larger, old, capacity(block));
        give_back(block);
    }
    return larger;
}

static char *copy(const char *text, size_t length)
{
    char *twin = take(length + 1, true);
    return twin ? memcpy(twin, text, length) : NULL;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t size)
{
    return take(size, false);
}

void *calloc(size_t count, size_t size)
{
    return take(product(count, size), true);
}

void *realloc(void *old, size_t size)
{
    return resize(old, size);
}

void *reallocarray(void *old, size_t count, size_t size)
{
    return resize(old, product(count, size));
}

void free(void *old)
{
    if (old && is_ours(old))
        give_back((struct block *)old - 1);
    else if (old)
        ((void (*)(void *))dlsym(RTLD_DEFAULT, "free"))(old);
}

char *strdup(const char *text)
{
    return copy(text, strlen(text));
}

char *strndup(const char *text, size_t most)
{
    return copy(text, strnlen(text, most));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#endif
