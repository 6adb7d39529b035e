#!/bin/bash
set -e
find uploads -type f -exec python3 -c '
import hashlib, sys
for path in sorted(sys.argv[1:]):
    print(hashlib.sha256(open(path, "rb").read()).hexdigest() + "  " + path)
' {} + > checksums.txt
