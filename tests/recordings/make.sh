#!/usr/bin/env bash
# Makes the recordings that tests/python/contracts/test_kept_recordings.py opens, in the new folder given.
# Further arguments name those to keep, if not all.
# It needs root, MPICH, and a PATH whose python has perfloom.
#
# Those of a release are never made again: they show that later releases still read what it wrote.
# A release that adds to the format gets a folder beside them.
set -euo pipefail

if [[ $1 != --inside ]]; then
    mkdir "$1"
    exec unshare --mount "$(realpath "$0")" --inside "$(realpath "$1")" "${@:2}"
fi

# A recording names its host, its kernel and its files, so all are neutral.
mount -t tmpfs none /srv
cp "$(dirname "$0")"/programs/* /srv
cp -r "$(dirname "$0")/../../workload" /srv
cd /srv
mkdir env
mount --bind "$(python -c 'import sys; print(sys.prefix)')" env
cc -shared -fPIC -o uname.so uname.c
export PATH=/srv/env/bin:$PATH LD_PRELOAD=/srv/uname.so XDG_CACHE_HOME=/srv/cache MPICC=mpicc.mpich
perfloom=(python -m profiler)
record=("${perfloom[@]}" record -e page-faults)

read -ra flags < <("${perfloom[@]}" config --cflags --libs)
cc -g -O1 -pthread -finstrument-functions -o app app.c "${flags[@]}"
mpicc.mpich -o ring ring.c
mpicc.mpich -o window window.c
"${perfloom[@]}" config --mpi >/dev/null

"${record[@]}" -o plain -e '{task-clock,minor-faults:u},cstate_pkg/c99-residency/' -I 10ms \
    --call-events page-faults --stack-event page-faults:u --stack-period 50 -- ./app 1000
"${record[@]}" -o killed -I 10ms --region-scope thread -- ./app 100 die || (($? == 137))
"${record[@]}" -o rotated -I 200us --rotate 4096 --keep 2 -- ./app 3000
"${record[@]}" -o repeats -I 10ms -r 2 -- ./app 100
"${record[@]}" -o gaps -I 10ms --calls -- sh -c 'sleep 1 & ./app 100 die; true'
launch=(mpiexec.mpich -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -genv UCX_TLS 'self,sm')
rank=("${record[@]}" -I 100ms --mpi)
"${launch[@]}" -n 2 "${rank[@]}" -o ranks -- ./ring
"${launch[@]}" -n 2 "${rank[@]}" -o window -- ./window
"${launch[@]}" -n 1 "${rank[@]}" -o clocks -- ./ring : \
    -n 1 unshare --time --monotonic 1000 --fork "${rank[@]}" -o clocks -- ./ring

sleep 60 &
"${record[@]}" -o attached -I 100ms --per-thread --duration 0.3 -p $!
kill $!
python -c 'import profiler; profiler.load("plain").samples.save("saved")'

export SCOREP_METRIC_PERF=page-faults SCOREP_ENABLE_TRACING=true
SCOREP_EXPERIMENT_DIRECTORY=traced python -m scorep --keep-files app.py 1
mv traced/run.loom noted.loom
SCOREP_ENABLE_TRACING=false SCOREP_EXPERIMENT_DIRECTORY=profiled \
    python -m scorep --keep-files app.py 3000
mv profiled/run.loom folded.loom

names=("${@:3}")
((${#names[@]})) || names=(*.loom)
cp -r "${names[@]}" "$2"
