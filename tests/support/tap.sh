#!/bin/bash
# Runs a test program. Debian 12's cmocka reports a skip as "not ok", which prove takes for a
# failure; TAP has it as "ok". prove hides comments, so those of a failure are added to $FAILURES.
set -o pipefail
status=0
said=$("$@" | sed -E 's/^not ok ([0-9]+) # SKIP/ok \1 # SKIP/') || status=$?
printf '%s\n' "$said"
[ "$status" = 0 ] || printf '%s\n' "$*:" "$said" | grep -v '^ok ' >>"${FAILURES:-/dev/stderr}"
exit "$status"
