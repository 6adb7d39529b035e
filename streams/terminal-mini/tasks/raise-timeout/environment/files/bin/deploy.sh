#!/bin/bash
set -e
cd "$(dirname "$0")/.."
python3 bin/render.py
echo "The proxy would reload now."
