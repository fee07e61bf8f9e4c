# shellcheck shell=bash
# Part of ./dev: makes build/asan, a venv whose Python and extension modules are under ASan.
# The programs and the probe's library stay as they are installed, and so do the tests' targets.

# The tests that reach the hand-written CPython code of swig/, and that a slow, large Python passes.
ASAN_TESTS=(
    tests/python/calls/test_calls{,_hooks,_interpreter}.py
    tests/python/compat/mpiprof/test_mpiprof_comm.py
    tests/python/contracts/test_stubs.py
    tests/python/counters/test_result.py
    tests/python/regions/test_region_{decorators,tables}.py
    tests/python/stacks/test_hotspots.py
    tests/python/tables
    -k 'not Debian' # Those cases run the system's Python, which can't load a module with ASan.
)

make_asan_venv() {
    local copy=build/asan installed site runtime
    prepare_wheel_tools
    say "Building the extension modules under AddressSanitizer"
    rm -rf "$copy" build/setuptools
    "$VENV/bin/python" -m venv --copies --without-pip "$copy"
    (use_ccache && CC="${CC:-gcc} -fsanitize=address -fno-omit-frame-pointer" \
        quietly "$VENV/bin/python" -m pip install --no-deps --target "$copy/built" .)
    installed=$(site_packages "$VENV") site=$(site_packages "$copy")
    cp -r "$installed"/{profiler,perfloom-*,_perfloom_*} "$site"
    cp "$copy"/built/profiler/*.so "$site/profiler"
    echo "$installed" >"$site/dependencies.pth"
    sed "1s|.*|#!$PWD/$copy/bin/python|" "$VENV/bin/perfloom" | install /dev/stdin "$copy/bin/perfloom"
    # With LD_PRELOAD, every program that a test starts would get the runtime too.
    runtime=$("$TOOLS/bin/patchelf" --print-needed "$site"/profiler/_native.*.so | grep asan)
    "$TOOLS/bin/patchelf" --add-needed "$runtime" "$copy/bin/python"
}

# A report in any process fails the run, whatever its test makes of that.
test_asan() {
    local reports=$PWD/build/asan/reports status=0
    prepare_python
    make_asan_venv
    install -d -m 1777 "$reports"
    (($#)) || set -- --numprocesses=auto --maxprocesses=4 "${ASAN_TESTS[@]}"
    # Python frees little at its exit.
    ASAN_OPTIONS=detect_leaks=0:log_path=$reports/asan PYTHONMALLOC=malloc VENV=build/asan \
        run_pytest "$@" || status=$?
    ! grep -rh -A40 'ERROR: AddressSanitizer' "$reports" || status=1
    return "$status"
}
