# shellcheck shell=bash
# Part of ./dev: keeps the package in the venv up to date with the checkout.

site_packages() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))'; }

checksum() {
    find "$@" -type f ! -path '*/__pycache__/*' ! -path '*.egg-info/*' -exec sha256sum {} + |
        sort | sha256sum | cut -c-64
}

compiled_checksum() { checksum daemon swig workload pyproject.toml setup.py sources.*; }

# Takes "." or ".[dev]". The stamp holds the checksums of what is compiled and of the Python, and
# between them that argument.
install_project() {
    local stamp=$VENV/installed-sources compiled python
    compiled=$(compiled_checksum) python=$(checksum python)
    [[ -f $stamp && $(<"$stamp") == "$compiled $1"*" $python" ]] && return
    say "Building perfloom into $VENV"
    # setuptools would pack files whose sources have been deleted since its last build.
    rm -rf "$stamp" build/setuptools
    (use_ccache && "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check "$1")
    echo "$compiled $1 $python" >"$stamp"
}

# The same, but if only Python has changed, it copies that over what is installed.
refresh_project() {
    local stamp=$VENV/installed-sources compiled site
    compiled=$(compiled_checksum)
    [[ -f $stamp && $(<"$stamp") == "$compiled $1 "* ]] || install_project "$1"
    [[ $(<"$stamp") != *" $(checksum python)" ]] || return 0
    echo "$compiled $1 copied" >"$stamp"
    site=$(site_packages "$VENV")
    find "$site"/{profiler,perfloom-compat} -name '*.py' -delete
    cp -rp python/profiler python/*.py "$site"
    cp -rpT python/compat "$site/perfloom-compat"
}
