# Prints how many tests ran without being skipped, by the runners' own summaries.
{ gsub(/\033\[[0-9;]*m|\r/, "") }

# unittest
/^Ran [0-9]+ tests? in / { count += $2 }
/^(OK|FAILED) \(/ && match($0, /skipped=[0-9]+/) { count -= substr($0, RSTART + 8, RLENGTH - 8) }

# Node's own runner, and others that write TAP
NF == 3 && $2 == "pass" && $3 ~ /^[0-9]+$/ { count += $3 }

# pytest, Cargo, Jest, Vitest and Mocha
match($0, /(^| )[0-9]+ (passed|passing)/) { count += substr($0, RSTART, RLENGTH) }

END { print count + 0 }
