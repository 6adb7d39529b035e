# Undoes place.sh, last step first. The agent may have changed or removed anything, so no step has to succeed.
export LC_ALL=C
# Leaves what the agent itself added to a file of the task's.
take_out() {
    local added whole
    added=$(cat "$1"; echo .) whole=$(cat -- "$2"; echo .)
    added=${added%.} whole=${whole%.}
    case $whole in *"$added"*) printf %s "${whole/"$added"/}" >"$2" ;; esac
}
# Gives a replaced page the task's own text again, with any changes that the agent made to it.
put_back() {
    [ -f "$2" ] && [ ! -L "$2" ] || return 0
    if [ "$(cat "$1")" = "$(cat -- "$2")" ]; then cat "$1.before" >"$2"; else git merge-file -q --ours -- "$2" "$1" "$1.before"; fi
}
steps=()
while IFS= read -r step; do steps+=("$step"); done <"$STAGE/undo"
for ((at = ${#steps[@]} - 1; at >= 0; at--)); do eval "${steps[at]}"; done 2>/dev/null
rm -rf "$STAGE"
