#!/bin/sh
# Prints the man page. The commands and options come from the program's own help, and cannot go stale.
# Usage: manual.sh PROGRAM
set -eu
program=$1
common='^  --(config|set|seed|quiet|help|version) '

as_list() {
    sed -E 's/\\/\\e/g; s/^  (--[a-z-]+)( [][A-Z][^ ]*)? +/.TP\n\\fB\1\\fR\2\n\\\&/; s/-/\\-/g'
}

cat <<END
.TH PATCHSTREAM 1 "" "$("$program" --version)"
.SH NAME
patchstream \- match points from frame to frame, and learn from them
.SH SYNOPSIS
.B patchstream
.I COMMAND
.RI [ OPTION ]...
.SH DESCRIPTION
patchstream detects keypoints in video, describes them with a small convnet, and matches and tracks them.
The points that it tracks give it pairs to learn from, so it needs no labels.
$("$program" --help | sed -n '/^An INPUT/,/part of them/p')
.SH COMMANDS
END
for command in $("$program" --help | sed -n 's/^  \([a-z]*\) .*/\1/p'); do
    help=$("$program" "$command" --help)
    printf '%s\n' "$help" | sed -n 's/-/\\-/g; 1s/^Usage: patchstream \(.*\) \[OPTION.*/.SS \1/p; 2p'
    if [ "$command" = stage ]; then
        printf '%s\n' 'It takes the options of match and of learn, and:'
        help=$(printf '%s\n' "$help" | grep '^  --worker ')
    fi
    printf '%s\n' "$help" | grep '^  --' | grep -Ev "$common" | as_list
done
echo '.SH OPTIONS OF EVERY COMMAND'
"$program" config --help | grep -E "$common" | as_list
cat <<END
.SH PRESETS
Those of the pipeline are for match and stage, and the others for train and learn.
$("$program" config --help | sed -n '1,/^Presets/d; s/-/\\-/g; s/^ *//; s/^\(.*\): /.TP\n.B \1\n/; p')
.SH EXIT STATUS
0 when done, 1 after a failure, and 2 for wrong usage.
Results go to standard output, and progress and messages to standard error.
.SH EXAMPLES
.nf
patchstream match clip.mp4 \-\-learn run/ \-\-jsonl matches.jsonl \-\-video matches.mp4
patchstream match /dev/video0 \-\-view
patchstream reconstruct photos/ \-\-out scene/
.fi
.SH SEE ALSO
The manual, in share/doc/patchstream under the prefix of the installation.
END
