#!/bin/sh
# Downloads the patch benchmark of Brown, Hua and Winder (about 5 GB) and validates it.
# Usage: get-brown.sh FOLDER [MIRROR]
#
# Mirrors repack the archives, so a scene is judged by its contents and not by a hash. Running
# this again resumes. $BROWN_SCENES may list other scenes, as NAME:PATCHES.
set -eu
# shellcheck source=evaluation/scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# -eq 1 ] || [ $# -eq 2 ] || fail "usage: get-brown.sh FOLDER [MIRROR]" 2
folder=$1
mirror=${2:-https://cmp.felk.cvut.cz/~mishkdmy/datasets/BrownPhotoTour}
for tool in curl unzip "$program"; do
    command -v "$tool" >/dev/null || fail "$tool is needed, and is missing"
done
mkdir -p -- "$folder"

# is_whole FOLDER PATCHES: every sheet decodes, and both of the benchmark's lists agree with info.txt.
is_whole() {
    for list in m50_500000_500000_0.txt m50_100000_100000_0.txt; do
        counts=$("$program" eval --check --pairs "$list" -- "$1") || return 1
    done
    case $counts in
    *": $2 patches,"*) ;;
    *) echo "expected $2 patches, but found $counts" >&2 && return 1 ;;
    esac
}

for entry in ${BROWN_SCENES:-liberty:450092 notredame:468159 yosemite:633587}; do
    name=${entry%:*}
    scene=$folder/$name
    if [ -e "$scene" ]; then
        is_whole "$scene" "${entry#*:}" || fail "$scene is there but is not whole; move it away"
    else
        archive=$scene.zip.partial
        # A server may refuse to resume, as it does when the file is complete already.
        unzip -tq "$archive" >/dev/null 2>&1 ||
            curl -fL# --retry 3 -C - -o "$archive" -- "${mirror%/}/$name.zip" ||
            [ $? -eq 33 ] || fail "cannot download $name.zip from $mirror"
        unzip -tq "$archive" >/dev/null 2>&1 ||
            curl -fL# --retry 3 -o "$archive" -- "${mirror%/}/$name.zip" ||
            fail "cannot download $name.zip from $mirror"
        rm -rf -- "$scene.partial"
        if ! unzip -q "$archive" -d "$scene.partial" || ! is_whole "$scene.partial" "${entry#*:}"; then
            rm -rf -- "$archive" "$scene.partial"
            fail "$name.zip from $mirror is damaged, or is not the benchmark's"
        fi
        mv -- "$scene.partial" "$scene"
        rm -- "$archive"
    fi
    echo "$scene is whole"
done
