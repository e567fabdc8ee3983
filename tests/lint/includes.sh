#!/bin/sh
# Checks that a top folder includes only from those named before it, and that no modules include
# each other in a circle. A module is a .c file with its header.
# Usage: includes.sh FOLDER...
set -eu

# Each line has a module, and one that it includes.
uses=$(grep -r --include='*.[ch]' '^#include "' "$@" | sed 's/\.[ch]:#include "/ /; s/\.h".*//' | sort -u)

status=0
echo "$uses" | awk -F '[/ ]' -v order="$*" '
    BEGIN { for (i = split(order, folders, " "); i; i--) level[folders[i]] = i }
    { split($0, modules, " "); split(modules[2], used, "/") }
    !(used[1] in level) || level[used[1]] > level[$1] { print modules[1] " may not include " modules[2] ".h"; wrong = 1 }
    END { exit wrong }' >&2 || status=1
echo "$uses" | tsort >/dev/null || status=1
exit "$status"
