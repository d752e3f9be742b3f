# shellcheck shell=bash
# What the project needs from Debian 12 or Ubuntu 24.04 and later, and how it is built.
# The other scripts source this file.

project=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
CONVOFS_BUILD=$(realpath -m "${CONVOFS_BUILD:-$project/build}")
export CONVOFS_BUILD

# Of "a|b", either will do, and the first is installed.
declare -A packages=(
    [build]='gcc libc6-dev meson ninja-build pkgconf fuse3 sqlite3
             libcurl4-openssl-dev|libcurl4-gnutls-dev libfuse3-dev libglib2.0-dev libjansson-dev
             libjsmn-dev libsqlite3-dev libxxhash-dev libzstd-dev zlib1g-dev'
    [test]='bash-completion busybox|busybox-static fish fzf git jq perl procps python3-pytest
            python3-pytest-xdist python3-zstandard ripgrep rsync tmux tzdata zsh zstd'
    [coverage]='gcovr'
    [package]='dpkg-dev'
    [clients]='iproute2 procps util-linux'
    [lint]='clang-format clang-tidy flake8 libclang-rt-dev mandoc mypy shellcheck'
)

# missing_packages GROUP...
missing_packages() {
    local group choice alternatives states
    for group; do
        for choice in ${packages[$group]}; do
            IFS='|' read -ra alternatives <<<"$choice"
            states=$(dpkg-query -Wf '${Status}\n' "${alternatives[@]}" 2>/dev/null) || true
            [[ $states == *'ok installed'* ]] || echo "${alternatives[0]}"
        done
    done
}

# install_packages GROUP...
install_packages() {
    local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt here, so this assumes the equivalents of: ${missing[*]}" >&2
        return 0
    fi
    echo "Installing ${missing[*]}"
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    # One unreachable repository fails the update, yet seldom matters to the installation.
    "${apt[@]}" update || true
    "${apt[@]}" install --yes --no-remove --no-install-recommends "${missing[@]}"
}

# build [MESON_OPTION...]
build() {
    if [[ ! -e $CONVOFS_BUILD/build.ninja ]]; then
        meson setup "$@" "$CONVOFS_BUILD" "$project" || return
    elif (($#)); then
        meson configure "$@" "$CONVOFS_BUILD" || return
    fi
    ninja -C "$CONVOFS_BUILD"
}
