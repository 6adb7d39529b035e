#!/bin/bash
set -e
gzip -dcf logs/* | awk '$5 >= 500 { n[$4]++ } END { for (p in n) print p "\t" n[p] }' | sort > errors.tsv
