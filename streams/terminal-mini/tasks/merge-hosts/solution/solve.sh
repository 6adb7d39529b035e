#!/bin/bash
set -e
awk '/^[0-9]/ { ip[$2] = $1 } END { for (h in ip) print ip[h], h }' etc/hosts new-hosts.txt | sort -t. -k4,4n > merged && mv merged etc/hosts
echo '- etc/hosts: added vault and queue, moved cache' >> CHANGES.md
