#!/bin/bash
# Puts the commit's tests in place and runs command.sh. The reward is 1 if every test in required.txt
# passes. With none listed there, the command must succeed, and report the number of tests that is in
# required-count.txt, or more.
here=$(cd "$(dirname "$0")" && pwd)
logs=${LOGS_DIR:-/logs}/verifier
mkdir -p "$logs"
bash "$here/install.sh" || exit

# Have pytest and Go name each test's result.
export PYTEST_ADDOPTS="-rpfE --continue-on-collection-errors ${PYTEST_ADDOPTS-}"
export GOFLAGS="-v ${GOFLAGS-}"

# Runs the tests, writes their results into the folder $1, and succeeds if they are all that is required.
passes() (
    export TEST_SCRIPTS=$here TEST_REPORTS=$1/reports
    rm -rf "$TEST_REPORTS"
    mkdir -p "$TEST_REPORTS"
    bash "$here/command.sh" 2>&1 | tee "$1/output.txt"
    status=${PIPESTATUS[0]}
    echo "$status" >"$1/status.txt"

    export LC_ALL=C
    shopt -s nullglob
    xml=("$TEST_REPORTS"/*.xml) json=("$TEST_REPORTS"/*.json)
    if [ "${xml[*]}${json[*]}" ]; then
        awk -f "$here/reports.awk" "${json[@]}" 'RS=<' "${xml[@]}"
    else
        awk -f "$here/passed.awk" "$1/output.txt"
    fi | sort >"$1/passed.txt"
    count=$(awk -f "$here/counted.awk" "$1/output.txt" | tee "$1/count.txt")
    least=$(tr -dc 0-9 <"$here/required-count.txt")
    if grep -q . "$here/required.txt"; then
        unmet=$(tr -d '\r' <"$here/required.txt" | grep -a . | sort -u | comm -23 - "$1/passed.txt")
        [ -z "$unmet" ] || printf '\nRequired tests that did not pass:\n%s\n' "$unmet"
        [ -z "$unmet" ]
    elif [ "$status" = 0 ] && [ "$count" -lt "${least:-0}" ]; then
        printf '\nThe command reported %s tests, and should report at least %s.\n' "$count" "$least"
        false
    else
        [ "$status" = 0 ]
    fi
)

files_with_tests() {
    for folder in "$here/files" "$here/inline"; do
        [ ! -d "$folder" ] || (cd "$folder" && find . -type f -print0)
    done
}

# A runner that was replaced or switched off reports success whatever the test files hold.
ignores_the_tests() {
    files_with_tests | while IFS= read -r -d '' file; do
        mv "$file" "$file.intact" && echo ')( broken on purpose' >"$file"
    done
    passes "$logs/broken" >/dev/null && grep -qx 0 "$logs/broken/status.txt"
    local ignored=$?
    files_with_tests | while IFS= read -r -d '' file; do
        mv "$file.intact" "$file" && touch "$file"
    done
    return "$ignored"
}

reward=0
if passes "$logs"; then
    if ignores_the_tests; then
        printf '\nThe command succeeds even when the test files are broken, so it does not run them.\n'
    else
        reward=1
    fi
fi
echo "$reward" >"$logs/reward.txt"
