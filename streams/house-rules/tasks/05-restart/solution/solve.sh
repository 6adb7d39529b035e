#!/bin/bash
set -e
./desk teziba billing
