"""Has every kind of parameter, and switches the recording off and on."""

import sys

import scorep.user


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


for _ in range(int(sys.argv[1])):
    with scorep.user.region("solve"):
        fib(5)
scorep.user.parameter_int("offset", -3)
scorep.user.parameter_uint("size", 2**40)
scorep.user.parameter_string("method", "größer")
scorep.user.disable_recording()
fib(5)
scorep.user.enable_recording()
