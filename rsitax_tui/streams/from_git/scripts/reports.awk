# Prints the tests that these reports give as passed, and nowhere as failed or skipped.
# A report is JUnit XML, read with RS="<", or what `go test -json` printed, read by lines.

function attribute(name,    text) {
    if (!match($0, "[ \t\n]" name "=\"[^\"]*\"")) return ""
    text = substr($0, RSTART + length(name) + 3, RLENGTH - length(name) - 4)
    gsub(/[\r\n]/, " ", text)
    gsub(/&lt;|&#x3C;/, "<", text)
    gsub(/&gt;|&#x3E;/, ">", text)
    gsub(/&quot;|&#x22;/, "\"", text)
    gsub(/&apos;|&#x27;/, "'", text)
    gsub(/&amp;|&#x26;/, "\\&", text)
    return text
}

# pytest's own id where the report has what it takes, and otherwise the class and the name.
function junit_id(    file, module, class) {
    file = module = attribute("file")
    class = attribute("classname")
    if (sub(/\.py$/, "", module) && gsub(/\//, ".", module) >= 0 && index(class ".", module ".") == 1) {
        class = substr(class, length(module) + 1)
        gsub(/\./, "::", class)
        class = file class
    }
    return class "::" attribute("name")
}

function field(name) {
    if (!match($0, "\"" name "\":\"([^\"\\\\]|\\\\.)*\"")) return ""
    return substr($0, RSTART + length(name) + 4, RLENGTH - length(name) - 5)
}

FILENAME ~ /\.json$/ {
    if ($0 ~ /"Action":"(pass|fail|skip)".*"Test":/) {
        id = field("Package") "::" field("Test")
        if (field("Action") == "pass") passed[id] = 1
        else failed[id] = 1
    }
    next
}

# The packages of a workspace may have tests of one name, so report-NAME.xml puts NAME first.
FNR == 1 {
    test = ""
    package = FILENAME
    sub(/.*\/(report-?)?/, "", package)
    sub(/\.xml$/, package == ".xml" ? "" : " ", package)
}

/^testcase[ \t\n]/ { test = package junit_id(); passed[test] = 1 }
/^(failure|error|skipped)[ \t\n\/>]/ { failed[test] = 1 }
/^\/testcase|^\/?testsuite/ || /^testcase.*\/>[ \t\r\n]*$/ { test = "" }

END { for (id in passed) if (!(id in failed)) print id }
