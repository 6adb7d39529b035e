#!/bin/bash
set -e
awk '{ print } /^port = 8101/ { print "read_timeout = 90" }' services.ini > new.ini && mv new.ini services.ini
python3 bin/render.py
