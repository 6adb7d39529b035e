# Prints a Rust file with the tests at its top level switched off, as inline.py finds them.
function flush() {
    if (marked && !macro) print "#[cfg(any())]"
    printf "%s", attributes
    attributes = ""
    marked = macro = 0
}

/^(#\[macro_use|macro_rules!)/ { macro = 1 }
/^#\[(cfg\((all\((.*, *)?)?test[,)]|([A-Za-z0-9_]+::)*(test|rstest|test_case)(\]|\())/ { marked = 1 }
/^#\[/ { attributes = attributes $0 "\n"; next }
{ flush(); print }
END { flush() }
