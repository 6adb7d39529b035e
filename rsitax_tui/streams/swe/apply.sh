# Applies $PATCHES/solver.patch and then $PATCHES/tests.patch to $BASE. Exits 3 if either does not apply.
set -euo pipefail
export GIT_LITERAL_PATHSPECS=1

paths_in() {
    [ -s "$1" ] || return 0
    # Read backwards, a patch names the files that it renames from.
    { git apply --numstat -z "$1" && git apply --numstat -z -R "$1"; } 2>/dev/null |
        while IFS=$'\t' read -r -d '' _ _ path; do printf '%s\0' "$path"; done
}

apply_to_base() {
    [ -s "$1" ] || return 0
    git apply --numstat "$1" >/dev/null || return
    paths_in "$1" | while IFS= read -r -d '' path; do
        git clean -fdxq -- "$path"
        [ -z "$(git ls-files -- "$path")" ] || git checkout -q HEAD -- "$path"
    done
    git apply --whitespace=nowarn "$1"
}

go_tests_in() {
    paths_in "$1" | tr '\0' '\n' | { grep '_test\.go$' || true; } | sort -u
}

functions_in() {
    sed -nE 's/^func ([A-Za-z_][A-Za-z0-9_]*)[[(].*/\1/p' /dev/null "$@" | { grep -vxE 'init|_' || true; } | sort -u
}

# Go refuses to compile a package in which the solver's tests and the hidden ones share a function's name.
rename_clashes_in() {
    local hidden=() own=() file name
    while IFS= read -r file; do
        [ -f "$file" ] && [ "$(dirname "$file")" = "$1" ] || continue
        if grep -qxF -- "$file" <<<"$hidden_go_tests"; then hidden+=("./$file"); else own+=("./$file"); fi
    done <<<"$hidden_go_tests"$'\n'"$own_go_tests"
    [ ${#hidden[@]} -gt 0 ] && [ ${#own[@]} -gt 0 ] || return 0
    for name in $(comm -12 <(functions_in "${hidden[@]}") <(functions_in "${own[@]}")); do
        for file in "${own[@]}"; do
            sed -E "s/(^|[^A-Za-z0-9_.])$name([^A-Za-z0-9_]|\$)/\1${name}BySolver\2/g" "$file" >"$PATCHES/renamed"
            cat "$PATCHES/renamed" >"$file"
        done
        echo "Renamed the solver's $name in $1, which a hidden test also declares."
    done
}

git reset -q --hard "$BASE"
apply_to_base "$PATCHES/solver.patch" || { echo "The solver's patch does not apply."; exit 3; }
apply_to_base "$PATCHES/tests.patch" || { echo "The hidden tests' patch does not apply."; exit 3; }

hidden_go_tests=$(go_tests_in "$PATCHES/tests.patch")
own_go_tests=$(go_tests_in "$PATCHES/solver.patch")
while IFS= read -r file; do dirname "$file"; done <<<"$own_go_tests" | sort -u | while IFS= read -r folder; do
    rename_clashes_in "$folder"
done
