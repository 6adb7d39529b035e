# For a command that writes no report: prints the tests that its output gives as passed, and nowhere as
# failed. It reads pytest's summary, `go test -v`, and Cargo, whose stable releases have no other format.

# A message may follow the id, and ` - ` may also be part of it.
function fail(text,    parts, part, name, i) {
    parts = split(text, part, / - /)
    for (i = 1; i <= parts && i <= 20; i++) {
        name = i == 1 ? part[1] : name " - " part[i]
        failed[name] = 1
    }
}

{ gsub(/\033\[[0-9;]*m|\r/, "") }

/^PASSED .*::/ { passed[substr($0, 8)] = 1 }

/^(FAILED|ERROR) .*::/ { fail(substr($0, length($1) + 2)) }

# pytest calls a test passed although its subtests failed. Each of those is listed with the test's id,
# after a description in brackets that may take several lines.
/(^| )SUBFAIL/ { in_subtest = 1 }
in_subtest && /::/ {
    for (rest = $0; match(rest, /(\]|\)|SUBFAIL) /); fail(rest)) rest = substr(rest, RSTART + RLENGTH)
    in_subtest = 0
}

match($0, /--- (PASS|FAIL): [^ ]+ \([0-9.]+s\)$/) {
    split(substr($0, RSTART), word, " ")
    if (word[2] == "PASS:") passed[word[3]] = 1
    else failed[word[3]] = 1
}

# Each of Cargo's programs has its own names. The hash that ends the program's name changes.
/^ +Running .*\(.*\)$/ {
    program = $NF
    gsub(/.*\/|(-[0-9a-f]+)?\)$/, "", program)
}
/^test [^ ]+( - should panic)? \.\.\. / {
    if ($0 ~ / \.\.\. ok$/) passed[program "::" $2] = 1
    else if ($NF == "FAILED") failed[program "::" $2] = 1
}

END { for (name in passed) if (!(name in failed)) print name }
