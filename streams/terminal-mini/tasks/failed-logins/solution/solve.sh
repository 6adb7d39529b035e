#!/bin/bash
set -e
gzip -dcf logs/* | awk '/Failed password/ { n[$(NF-2)]++ } END { for (a in n) if (n[a] >= 5) print a }' | sort > blocklist.txt
