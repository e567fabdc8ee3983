#!/bin/sh
# Trains on each Brown scene and tests on each other one, validating on the third, and prints FPR95
# as the thesis's tables do.
# Usage: six-splits.sh DATA WORK [OPTION OF train]...
#
# DATA holds liberty, notredame and yosemite. Models and logs go to WORK; running this again with
# the same options resumes. With no options it trains the preset l4.
set -eu
# shellcheck source=evaluation/scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# -ge 2 ] || fail "usage: six-splits.sh DATA WORK [OPTION OF train]..." 2
data=$1
work=$2
shift 2
[ $# -gt 0 ] || set -- --config l4
mkdir -p -- "$work"
[ ! -e "$work/options" ] || [ "$(cat "$work/options")" = "$*" ] ||
    fail "$work holds a run with other options; name another folder"
printf '%s\n' "$*" >"$work/options"

ours=
sift=
for split in liberty:notredame:yosemite liberty:yosemite:notredame notredame:liberty:yosemite \
    notredame:yosemite:liberty yosemite:liberty:notredame yosemite:notredame:liberty; do
    train=${split%%:*}
    rest=${split#*:}
    test=${rest%:*}
    model=$work/$train-for-$test.safetensors
    [ -e "$model" ] || "$program" train "$data/$train" --validate "$data/${rest#*:}" --out "$model" "$@"
    result=$("$program" eval "$data/$test" --model "$model" --json)
    ours="$ours $(figure fpr95 "$result")"
    [ -s "$work/sift-$test.json" ] ||
        "$program" eval "$data/$test" --model sift --json >"$work/sift-$test.json"
    sift="$sift $(figure fpr95 "$(cat "$work/sift-$test.json")")"
done

printf '%-8s%8s%8s%8s%8s%8s%8s\n' train LY LY ND ND HD HD test ND HD LY HD LY ND
printf '%s\n' "model$ours" "sift$sift" | LC_ALL=C awk '{
    printf "%-8s", $1
    sum = 0
    for (i = 2; i <= NF; i++) { printf "%8.1f", $i; sum += $i }
    printf "   mean %.1f\n", sum / (NF - 1)
}'
