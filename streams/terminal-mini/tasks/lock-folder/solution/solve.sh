#!/bin/bash
set -e
find private -type f -exec chmod 600 {} +
find private \( -type d -o -name '*.sh' \) -exec chmod 700 {} +
