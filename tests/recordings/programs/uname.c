/* Preloaded, it hides which kernel the recordings were made on. */
#include <sys/utsname.h>

int uname(struct utsname *name)
{
    *name = (struct utsname){"Linux", "localhost", "6.1.0", "#1", "x86_64"};
    return 0;
}
