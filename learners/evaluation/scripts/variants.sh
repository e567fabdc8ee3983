#!/bin/sh
# Trains each variant of L4 for the same number of updates, and prints a Markdown table.
# Usage: variants.sh TRAINING_SCENE TEST_SCENE [OPTION OF train AND eval]...
# $STEPS is the budget.
set -eu
# shellcheck source=learners/evaluation/scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# -ge 2 ] || fail "usage: variants.sh TRAINING_SCENE TEST_SCENE [OPTION]..." 2
training=$1
testing=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

echo '| Preset | Settings | FPR95 | Rank-1 |'
echo '|---|---|---|---|'
while read -r preset settings; do
    echo "$settings" | tr ' ' '\n' >"$work/settings.ini"
    "$program" train "$training" --config "$preset" --config augmented --config "$work/settings.ini" \
        --steps "${STEPS:-60}" --out "$work/model" --quiet "$@"
    result=$("$program" eval "$testing" --model "$work/model" --json "$@")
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
