# Puts the files below $STAGE where $STAGE/list says, and writes to $STAGE/undo what takes them away again.
# Each line of the list has a kind, a staged file's number and a path.
# Of a task's own files, an instruction file is added to and an imported page is replaced. The others stay.
set -e
undo() { printf '%q ' "$@" >>"$STAGE/undo"; echo >>"$STAGE/undo"; }
git() { command git -c safe.directory='*' "$@" >/dev/null 2>&1; }
make_folder() {
    [ ! -d "$1" ] || return 0
    case $1 in ?*/*) make_folder "${1%/*}" ;; esac
    mkdir -- "$1"
    undo rmdir -- "$1"
    [ -z "$OWNER" ] || chown -- "$OWNER" "$1"
}
# The agent's `git status` and `git add -A` must not find these files.
hide() {
    case $1 in /*) return 0 ;; esac
    [ -d .git ] || return 0
    if [ ! -e "$STAGE/exclude" ]; then
        mkdir -p .git/info && echo -n >>.git/info/exclude && cp .git/info/exclude "$STAGE/exclude"
        undo cp "$STAGE/exclude" .git/info/exclude
    fi
    printf '\n/%s\n' "${1//[\[*?]/?}" >>.git/info/exclude
}
hide_change() {
    real=$(readlink -f -- "$1")
    if [ -d .git ] && git update-index --skip-worktree -- "$real"; then
        undo git -c safe.directory='*' update-index --no-skip-worktree -- "$real"
    fi
}

: >"$STAGE/undo"
taken=
while read -r kind number path; do
    case $path in "{home}"/*) path=$AGENT_HOME/${path#*/} ;; esac
    [ -z "$taken" ] || [ "${path#"$taken"/}" = "$path" ] || continue
    staged=$STAGE/$number
    folder=.
    case $path in ?*/*) folder=${path%/*} ;; esac
    if [ "$kind" = nested ] && [ ! -d "$folder" ]; then
        continue
    elif [ "$kind" = skill ] && [ -e "$path" ]; then
        taken=$path
    elif [ "$kind" = skill ]; then
        make_folder "$path"
        undo rm -rf -- "$path"
        hide "$path"
    elif [ ! -e "$path" ] && [ ! -L "$path" ]; then
        make_folder "$folder"
        cp -- "$staged" "$path"
        undo rm -f -- "$path"
        [ "$kind" != program ] || chmod 755 -- "$path"
        [ -z "$OWNER" ] || chown -- "$OWNER" "$path"
        hide "$path"
    elif [ "$kind" = imported ] && [ -f "$path" ] && [ ! -L "$path" ]; then
        cp -- "$path" "$staged.before"
        cat "$staged" >"$path"
        undo put_back "$staged" "$path"
        hide_change "$path"
    elif [ "$kind" = main ] || [ "$kind" = nested ]; then
        # The task may have this very text, or link one agent's file to another's.
        case $(cat -- "$path" 2>/dev/null) in *"$(cat "$staged")"*) continue ;; esac
        if [ -L "$path" ] && [ ! -e "$path" ]; then undo rm -f -- "$(readlink -f -- "$path")"; fi
        { echo; cat "$staged"; } >"$staged.added"
        cat "$staged.added" >>"$path"
        undo take_out "$staged.added" "$path"
        hide_change "$path"
    fi
done <"$STAGE/list"
