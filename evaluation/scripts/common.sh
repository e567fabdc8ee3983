# shellcheck shell=sh
# Shared by the scripts beside it.

# $PATCHSTREAM, or else this checkout's build, or else the installed one.
program=${PATCHSTREAM:-$(dirname "$0")/../../build/patchstream}
[ -n "${PATCHSTREAM:-}" ] || [ -x "$program" ] || program=patchstream

fail() {
    echo "${0##*/}: $1" >&2
    exit "${2:-1}"
}

# figure KEY JSON: the number under that key in the last result of `eval --json`.
figure() {
    printf '%s\n' "$2" | sed -n "s/.*\"$1\":\([0-9.e+-]*\).*/\1/p"
}
