# shellcheck shell=bash
# Part of ./dev: installs Debian or Ubuntu packages.

missing_packages() {
    local choices name
    for choices; do
        for name in ${choices//|/ }; do
            [[ $(dpkg-query -Wf '${db:Status-Status}' "$name" 2>/dev/null) != installed ]] || continue 2
            [[ $(LC_ALL=C apt-cache policy "$name") != *'Candidate: '[0-9]* ]] || break
        done
        echo "$name"
    done
}

need() {
    if ! has apt-get; then
        say "There is no apt here. If the next step fails, install your system's equivalents of: $*"
        return
    fi
    local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        has sudo || die "There is no sudo here. As root, run: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    say "Some packages are missing. Updating apt's lists."
    "${apt[@]}" update || say "The update failed. Trying the lists as they are."
    mapfile -t missing < <(missing_packages "$@")
    say "Installing ${missing[*]}"
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null
}
