# shellcheck shell=bash
# Bash completion for patchstream. It asks the program, and so cannot go stale. Where it offers
# nothing, bash offers files.
_patchstream() {
    local program=$1 word=$2 before=$3 command=${COMP_WORDS[1]} choices=
    case $COMP_CWORD,$command,$before,$word in
    1,*) choices=$("$program" --help | sed -n 's/^  \([a-z]*\) .*/\1/p') ;;
    *,"$before",-*) choices=$("$program" "$command" --help 2>/dev/null | sed -n 's/^  \(--[a-z-]*\).*/\1/p') ;;
    2,model,*) choices="info export" ;;
    2,stage,*) choices="decode detect extract describe match pair learn sink" ;;
    *,--model,* | *,--from,* | 3,model,*) choices="default fast rbm sift rootsift raw" ;;
    *,--geometry,* | *,--distance,* | *,--normalise,*)
        choices=$("$program" config | sed -n "s/^${before#--} = .*# //p" | tr '|' '\n' | sort -u)
        ;;
    *,--method,*) choices="neighbours words kmeans largest" ;;
    *,--reference,*) choices="previous first" ;;
    *,--config,*) choices=$("$program" "$command" --help 2>/dev/null | sed -n '/^Presets/,$ {s/.*://; p}') ;;
    *,--set,*)
        compopt -o nospace 2>/dev/null
        choices=$("$program" config | awk -F '[][ ]' '/^\[/ { section = $2 } /^[a-z]/ { print section "." $1 "=" }' | sort -u)
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _patchstream patchstream
