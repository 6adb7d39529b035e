#!/bin/bash
set -e
cd "$(dirname "$0")"
python3 tools/make_errors.py
