#!/bin/bash
set -e
./desk teziba gateway
