#!/bin/bash
set -e
for db in orders stock users; do ls backups/$db-* | sort -r | tail -n +3; done | xargs -I{} mv {} attic/
