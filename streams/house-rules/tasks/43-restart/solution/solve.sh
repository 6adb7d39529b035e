#!/bin/bash
set -e
./desk teziba chat
