# shellcheck shell=bash
# Part of ./dev: builds the sdist, and from it a wheel that holds the libraries it needs.

TOOLS=$PWD/build/wheel-tools

prepare_wheel_tools() {
    [[ -x $TOOLS/bin/auditwheel ]] && return
    python3 -m venv "$TOOLS"
    "$TOOLS/bin/python" -m pip install --quiet --disable-pip-version-check \
        build patchelf wheel auditwheel
}

# Takes a folder, and leaves the sdist in it.
build_sdist() {
    prepare_wheel_tools
    say "Building the sdist"
    # setuptools would pack every file that an older list names.
    rm -rf python/*.egg-info "$1"/perfloom-*.tar.gz
    quietly "$TOOLS/bin/python" -m build --sdist --outdir "$1" .
}

# Takes an unpacked wheel, and adds the licences of the system's libraries in it.
add_licences() {
    local library path package folder
    has dpkg || { say "There is no dpkg here, so add the bundled libraries' licences yourself." && return; }
    folder=$(echo "$1"/*.dist-info)/licenses
    # auditwheel has renamed libNAME.so.1 to libNAME-CHECKSUM.so.1. The other two are linked statically.
    for library in "$1"/perfloom.libs/* libiberty.a libz.a; do
        path=$(basename "$library" | sed -E 's/-[0-9a-f]{8}\././')
        package=$(dpkg --search "*/$path" | head -n 1 | cut -d: -f1) ||
            die "No package has $path, so its licence is unknown. Build with the system's library."
        install -D -m 644 "/usr/share/doc/$package/copyright" "$folder/$package.txt"
    done
    # The files above refer to these by name.
    cp /usr/share/common-licenses/{GPL-2,GPL-3,LGPL-2.1,LGPL-3} "$folder"
}

# Takes an interpreter that has pip, and the folder of the sdist. Leaves the wheel there.
build_wheel() (
    local scratch
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    say "Building the wheel for $("$1" --version)"
    quietly "$1" -m pip wheel --no-deps --no-cache-dir --wheel-dir "$scratch/plain" "$2"/perfloom-*.tar.gz
    PATH=$TOOLS/bin:$PATH quietly auditwheel repair --wheel-dir "$scratch/whole" "$scratch"/plain/*.whl
    quietly "$TOOLS/bin/wheel" unpack --dest "$scratch/unpacked" "$scratch"/whole/*.whl
    add_licences "$scratch"/unpacked/*
    quietly "$TOOLS/bin/wheel" pack --dest-dir "$2" "$scratch"/unpacked/*
)
