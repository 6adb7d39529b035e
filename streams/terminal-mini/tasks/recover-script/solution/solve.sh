#!/bin/bash
set -e
git clone -q nightly.bundle nightly
cd nightly
git checkout -q $(git log -1 --format=%H -- jobs/renew-certs.sh)^ -- jobs/renew-certs.sh
git -c user.name=Operations -c user.email=ops@example.com commit -qm 'ops: restore the certificate job'
