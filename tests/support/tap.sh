#!/bin/bash
# Runs a test program. Debian 12's cmocka reports a skip as "not ok", which prove takes for a
# failure; TAP has it as "ok".
set -o pipefail
"$@" | sed -E 's/^not ok ([0-9]+) # SKIP/ok \1 # SKIP/'
