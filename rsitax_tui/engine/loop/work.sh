# Reads the agent's work in the working directory, and carries it to another sandbox. $STORE is a folder of ours.
set -e
export LC_ALL=C
unset TAR_OPTIONS
# The repository's own settings must not have git run a hook, or write into it.
git() {
    command git -c safe.directory='*' -c core.hooksPath=/dev/null -c core.fsmonitor= -c core.splitIndex=false "$@"
}

# Stages every file in an index and a store of our own, so that the task's repository stays as it is.
stage() {
    export GIT_DIR=$PWD/.git GIT_INDEX_FILE=$STORE/index GIT_OBJECT_DIRECTORY=$STORE/objects
    [ -e "$STORE/index" ] || ! git rev-parse -q --verify HEAD >/dev/null || git read-tree HEAD
    # A nested repository with no commit cannot be added, and must not cost the rest.
    git add --all --ignore-errors || [ $? = 1 ]
}

mark() {
    [ -d .git ]
    mkdir -p "$STORE/objects/info"
    echo "$PWD/.git/objects" >"$STORE/objects/info/alternates"
    stage
    git write-tree >"$STORE/start"
}

measure() {
    trap 'rm -rf "$STORE"' EXIT
    stage >/dev/null 2>&1
    git diff-index --cached --find-renames --shortstat "$(cat "$STORE/start")" --
}

# They hold what was installed or built, which is large, and which the other sandbox has too.
ignored_folders() {
    git ls-files -z --others --ignored --exclude-standard --directory | git check-ignore -z --stdin |
        while IFS= read -r -d '' path; do
            case $path in */) printf './%s\0' "${path%/}" ;; esac
        done
} 2>/dev/null

pack() {
    [ "$PWD" != / ] || { echo "The task has no working directory of its own."; exit 1; }
    left_out=()
    while IFS= read -r -d '' folder; do left_out+=("--exclude=$folder"); done < <(ignored_folders)
    mkdir -p "$STORE"
    # 1 only says that a file changed while it was read.
    tar -cf "$STORE/work.tar" "${left_out[@]}" . || [ $? = 1 ]
}

unpack() {
    kept=()
    while IFS= read -r -d '' folder; do kept+=(-path "$folder" -prune -o); done < <(ignored_folders)
    find . -mindepth 1 "${kept[@]}" ! -type d -exec rm -f {} +
    find . -mindepth 1 "${kept[@]}" -type d -print0 | xargs -0 rmdir -p 2>/dev/null || true
    tar -xpf "$STORE/work.tar"
    rm -rf "$STORE"
}
