#!/bin/bash
# Puts the commit's tests in place and runs command.sh. The reward is 1 if every test in required.txt
# passes; with none listed there, it is 1 if the command succeeds.
here=$(dirname "$0")
logs=${LOGS_DIR:-/logs}/verifier
mkdir -p "$logs"
bash "$here/install.sh" || exit

# Have pytest and Go name each test's result.
export PYTEST_ADDOPTS="-rpfE --continue-on-collection-errors ${PYTEST_ADDOPTS-}"
export GOFLAGS="-v ${GOFLAGS-}"
bash "$here/command.sh" 2>&1 | tee "$logs/output.txt"
status=${PIPESTATUS[0]}

export LC_ALL=C
awk -f "$here/passed.awk" "$logs/output.txt" | sort >"$logs/passed.txt"
if grep -q . "$here/required.txt"; then
    unmet=$(tr -d '\r' <"$here/required.txt" | grep -a . | sort -u | comm -23 - "$logs/passed.txt")
    [ -z "$unmet" ] || printf '\nRequired tests that did not pass:\n%s\n' "$unmet"
    [ -z "$unmet" ]
else
    [ "$status" = 0 ]
fi && reward=1 || reward=0
echo "$reward" >"$logs/reward.txt"
