#!/bin/bash
set -e
for f in layout.html pages/*.html; do sed 's/help@old\.example\.com/support@example.com/g' $f > new && mv new $f; done
python3 build.py
