#!/bin/sh
# Trains each variant of L4 for the same number of updates, and prints a Markdown table.
# Usage: variants.sh TRAINING_SCENE TEST_SCENE [OPTION OF train AND eval]...
#
# STEPS    the updates for each variant
# WORK     a folder to keep models and results in; running this again with it resumes
# THREADS  cpu.threads, which may change when resuming
# ONLY     trains only the rows that match this shell pattern; ONLY=none just prints those in WORK
set -eu
# shellcheck source=evaluation/scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# -ge 2 ] || fail "usage: variants.sh TRAINING_SCENE TEST_SCENE [OPTION]..." 2
training=$1
testing=$2
shift 2
steps=${STEPS:-450}
work=${WORK:-$(mktemp -d)}
[ -n "${WORK:-}" ] || trap 'rm -rf "$work"' EXIT
mkdir -p -- "$work"
run="$training $testing $steps $*"
[ ! -e "$work/options" ] || [ "$(cat "$work/options")" = "$run" ] ||
    fail "$work holds a run with other scenes, steps or options; name another folder"
printf '%s\n' "$run" >"$work/options"
set -- --set "cpu.threads=${THREADS:-0}" --quiet "$@"

# measure OPTION...: trains and scores the current row. A frame's code does not change training, so
# it is added to the first row's weights if they are there.
measure() {
    echo "$settings" | tr ' ' '\n' >"$row.ini"
    if [ "$preset" = l4-frame ] && [ -e "$work/l4.safetensors" ]; then
        "$program" train "$training" --config "$preset" --config "$row.ini" \
            --from "$work/l4.safetensors" --steps 0 --out "$row.safetensors" "$@"
    elif [ ! -e "$row.safetensors" ]; then
        "$program" train "$training" --config "$preset" --config augmented --config "$row.ini" \
            --steps "$steps" --out "$row.safetensors" "$@"
    fi
    "$program" eval "$testing" --model "$row.safetensors" --json "$@" >"$row.partial"
    mv -- "$row.partial" "$row.json"
}

# Each variant follows the thesis's FPR95 on Notre Dame and Half Dome, after training on Liberty.
echo '| Preset | Settings | FPR95 | Rank-1 | The thesis |'
echo '|---|---|---|---|---|'
while read -r thesis preset settings; do
    name=$preset${settings:+ $settings}
    row=$work/$(echo "$name" | tr ' ' ,)
    # shellcheck disable=SC2254
    case $name in ${ONLY:-*}) [ -e "$row.json" ] || measure "$@" ;; esac
    [ -e "$row.json" ] || continue
    result=$(cat "$row.json")
    echo "$(figure fpr95 "$result") $(figure rank1 "$result")" |
        LC_ALL=C awk -v name="$preset | $settings" -v thesis="${thesis#-}" '{
            sub("/", " / ", thesis)
            printf "| %s | %.1f | %.1f | %s |\n", name, $1, $2, thesis
        }'
done <<VARIANTS
8.9/16.7  l4
11.4/19.0 l4 loss.kind=drlim
10.3/17.6 l4 loss.kind=drlim+
10.9/18.5 l4 loss.kind=drlim+++
53.9/65.4 l4 loss.kind=exponential optimizer.clip=20
41.0/53.2 l4 loss.kind=log
10.2/17.5 l4 loss.kind=rank
16.8/26.1 l4 loss.kind=rank+
-         l4 loss.kind=triplet loss.negatives=hardest
9.0/15.5  l4-gaussian
16.5/24.3 l4-sigmoid
10.6/18.6 l4-relu
9.3/17.5  l4-maxout
12.8/20.7 l4-lwta
12.5/20.4 l4-average
17.4/24.5 l4-overlapping
16.9/24.3 l4-stochastic
9.2/18.8  l4-strided
-         l4-batchnorm
-         l4-dropout
10.1/17.6 l4 optimizer.kind=momentum optimizer.rate=0.001
10.8/18.5 l4 optimizer.kind=nesterov optimizer.rate=0.001
8.9/15.6  l4 optimizer.kind=rmsprop optimizer.rate=0.0001
-         l4 optimizer.kind=adadelta optimizer.rate=0.1
8.6/15.9  l4 optimizer.kind=adadelta-lagged optimizer.rate=0.1
-         l4 optimizer.kind=adam optimizer.rate=0.0003
14.3/23.3 l3
8.9/17.2  l5
9.3/18.2  l7
7.7/14.7  fc1
8.1/14.6  fc2
23.8/29.5 fully-connected
32.5/39.7 l4-median
23.9/33.1 l4-frame code.bits=32
15.3/23.6 l4-frame
-         l4-frame code.bits=256
VARIANTS
