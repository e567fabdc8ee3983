#!/bin/sh
# Trains each variant of L4 for the same number of updates, and prints a Markdown table.
# Usage: variants.sh TRAINING_SCENE TEST_SCENE [OPTION OF train AND eval]...
#
# STEPS    the updates for each variant
# WORK     a folder to keep models and results in; running this again with it resumes
# THREADS  cpu.threads, which may change when resuming
# ONLY     trains only the rows that match this shell pattern; ONLY=none just prints those in WORK
set -eu
# shellcheck source=learners/evaluation/scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# -ge 2 ] || fail "usage: variants.sh TRAINING_SCENE TEST_SCENE [OPTION]..." 2
training=$1
testing=$2
shift 2
steps=${STEPS:-200}
work=${WORK:-$(mktemp -d)}
[ -n "${WORK:-}" ] || trap 'rm -rf "$work"' EXIT
mkdir -p -- "$work"
run="$training $testing $steps $*"
[ ! -e "$work/options" ] || [ "$(cat "$work/options")" = "$run" ] ||
    fail "$work holds a run with other scenes, steps or options; name another folder"
printf '%s\n' "$run" >"$work/options"
set -- --set "cpu.threads=${THREADS:-0}" --quiet "$@"

# measure OPTION...: trains and scores the current row. A binary code does not change training, so
# it is added to the first row's weights if they are there.
measure() {
    case $preset in
    l4-median | l4-frame) start=$work/l4.safetensors ;;
    *) start= ;;
    esac
    echo "$settings" | tr ' ' '\n' >"$row.ini"
    if [ -e "$start" ]; then
        "$program" train "$training" --config "$preset" --config "$row.ini" --from "$start" \
            --steps 0 --out "$row.safetensors" "$@"
    elif [ ! -e "$row.safetensors" ]; then
        "$program" train "$training" --config "$preset" --config augmented --config "$row.ini" \
            --steps "$steps" --out "$row.safetensors" "$@"
    fi
    "$program" eval "$testing" --model "$row.safetensors" --json "$@" >"$row.partial"
    mv -- "$row.partial" "$row.json"
}

echo '| Preset | Settings | FPR95 | Rank-1 |'
echo '|---|---|---|---|'
while read -r preset settings; do
    name=$preset${settings:+ $settings}
    row=$work/$(echo "$name" | tr ' ' ,)
    # shellcheck disable=SC2254
    case $name in ${ONLY:-*}) [ -e "$row.json" ] || measure "$@" ;; esac
    [ -e "$row.json" ] || continue
    result=$(cat "$row.json")
    echo "$(figure fpr95 "$result") $(figure rank1 "$result")" |
        LC_ALL=C awk -v name="$preset | $settings" '{ printf "| %s | %.1f | %.1f |\n", name, $1, $2 }'
done <<VARIANTS
l4
l4 loss.kind=drlim
l4 loss.kind=drlim+
l4 loss.kind=drlim+++
l4 loss.kind=exponential optimizer.clip=20
l4 loss.kind=log
l4 loss.kind=rank
l4 loss.kind=rank+
l4 loss.kind=triplet loss.negatives=hardest
l4-gaussian
l4-sigmoid
l4-relu
l4-maxout
l4-lwta
l4-average
l4-overlapping
l4-stochastic
l4-strided
l4-batchnorm
l4-dropout
l4 optimizer.kind=momentum optimizer.rate=0.001
l4 optimizer.kind=nesterov optimizer.rate=0.001
l4 optimizer.kind=rmsprop optimizer.rate=0.0001
l4 optimizer.kind=adadelta optimizer.rate=0.1
l4 optimizer.kind=adadelta-lagged optimizer.rate=0.1
l4 optimizer.kind=adam optimizer.rate=0.0003
l3
l5
l7
fc1
fc2
fully-connected
l4-median
l4-frame code.bits=32
l4-frame
l4-frame code.bits=256
VARIANTS
