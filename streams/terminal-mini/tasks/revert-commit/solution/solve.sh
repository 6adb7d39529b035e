#!/bin/bash
set -e
git clone -q alerts.bundle alerts
cd alerts
git revert -n $(git log -1 --format=%H -S'page_percent = 59')
git -c user.name=Operations -c user.email=ops@example.com commit -qm 'ops: page at 95% of the disk again'
