/* Has a little of all that is read from a binary: an inlined call, a stub, an alias, a symbol with
 * no size, and a frame whose layout is an expression. */
#ifdef __cplusplus
namespace space
{
extern "C" {
#endif

int elsewhere(volatile char *room);

static inline int inner(int number)
{
    volatile char room[8] = {(char)number};
    return elsewhere(room) + number;
}

int outer(int number)
{
    return inner(number) * inner(number + 1);
}

int __outer(int number) __attribute__((alias("outer")));

int realigned(int size)
{
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char room[size];
    return elsewhere(aligned) + elsewhere(room);
}

#ifdef __cplusplus
}
}
#endif

__asm__(".text\n.globl sizeless\nsizeless: ret");
