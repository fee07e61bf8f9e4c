#!/bin/busybox sh
# shellcheck shell=dash disable=SC1091
# The guest's first process: runs the hardware tests, prints their status and powers off.

/bin/busybox mkdir -p /busybox /dev /proc /sys /tmp
/bin/busybox --install -s /busybox
export PATH=/usr/bin:/busybox
for applet in sh sleep true; do
    ln -sf /busybox/$applet /bin/$applet
done
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
chmod 755 / /usr /usr/bin /usr/lib
chmod 1777 /tmp

export COLUMNS=100 HOME=/tmp LANG=C.UTF-8
export PERFLOOM_PROGRAMS=/perfloom/programs PYTHONPATH=/perfloom/python
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
cd /perfloom || exit
. ./arguments
# Through a pipe, so that pytest does not draw on the console as on a terminal.
{
    python3 -m pytest -p pytest_timeout -p no:cacheprovider -o testpaths=tests/hardware "$@" 2>&1
    printf '\nperfloom-guest-status: %d\n' $?
} | cat
stty sane # Changing the terminal's settings waits until all output has left.
poweroff -f
