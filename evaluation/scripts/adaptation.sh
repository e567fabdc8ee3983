#!/bin/sh
# Does learning from a clip help on the rest of it? Learns on each clip's first 60%, and counts the
# correct matches between far-apart frames of its last 35%, before and after, by `eval`. Prints a
# Markdown table.
# Usage: adaptation.sh CLIP...
# $OPTIONS are options of `learn`, and give its budget. The learners' folders are kept in $KEEP.
set -eu
# shellcheck source=evaluation/scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# -ge 1 ] || fail "usage: adaptation.sh CLIP..." 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for clip; do
    frames=$(ffprobe -v error -count_packets -select_streams v:0 -show_entries stream=nb_read_packets \
        -of default=nw=1:nk=1 "file:$clip")
    run=$(mktemp -d "${KEEP:-$work}/${clip##*/}.XXX")
    # shellcheck disable=SC2086 # the options are to be split
    "$program" learn --frames $((frames * 60 / 100)) --out "$run" --quiet ${OPTIONS:---minutes 5} -- "$clip"
    results=$("$program" eval --start $((frames * 65 / 100)) --config redetect --json --quiet \
        --model default --model "$run/convnet.safetensors" -- "$clip")
    interval=${results##*\"difference_interval\"}
    interval=${interval#*\[}
    echo "$(figure pairs "$results") $(figure correct "$results") $(figure difference "$results")" \
        "$(echo "${interval%%]*}" | tr , ' ') ${clip##*/}"
done >"$work/figures"

LC_ALL=C awk 'BEGIN { print "| Clip | Pairs of frames | Correct before | After | Gain | 95% interval |\n|---|---|---|---|---|---|" }
{
    pairs = $1; after = $2; before = $2 - $3; percent = before ? 100 / before : 0
    gain = $3 * percent; low = $4 * percent; high = $5 * percent; sum += gain
    for (i = 0; i < 5; i++) sub(/^[^ ]+ /, "")
    printf "| %s | %d | %.1f | %.1f | %+.1f%% | %+.1f%% to %+.1f%% |\n", $0, pairs, before, after, gain, low, high
}
END { printf "| Mean | | | | %+.1f%% | |\n", sum / NR }' "$work/figures"
