#!/bin/bash
set -e
echo '103 RATE_LIMITED Too many requests' >> spec/errors.txt
bash build.sh
