#!/bin/sh
# Prints C that defines TABLE, an array of ps_asset (see assets.h) holding each FILE.
# Usage: embed.sh TABLE FILE...
set -eu
table=$1
shift
echo '#include "core/assets.h"'
index=0
for file; do
    printf '__asm__(".pushsection .rodata\\n%s_%d: .incbin \\"%s\\"\\n.popsection");\n' \
        "$table" "$index" "$file"
    printf 'extern const char %s_%d[] __attribute__((visibility("hidden")));\n' "$table" "$index"
    index=$((index + 1))
done
echo "const ps_asset ${table}[] = {"
index=0
for file; do
    name=${file##*/} folder=${file%/*}
    printf '    {"%s", %s_%d, %d, "%s"},\n' "${name%.*}" "$table" "$index" "$(wc -c <"$file")" "${folder##*/}"
    index=$((index + 1))
done
echo '    {0},'
echo '};'
