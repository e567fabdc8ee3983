#!/bin/bash
# Runs a test program. Debian 12's cmocka reports a skip as "not ok", which prove takes for a
# failure; TAP has it as "ok". What a failed test has said is also added to the file $FAILURES.
set -o pipefail
said=$(mktemp)
trap 'rm -f "$said"' EXIT
status=0
"$@" 2>"$said" | sed -E 's/^not ok ([0-9]+) # SKIP/ok \1 # SKIP/' || status=$?
cat "$said" >&2
[ "$status" = 0 ] || { echo "$*:" && cat "$said"; } >>"${FAILURES:-/dev/null}"
exit "$status"
