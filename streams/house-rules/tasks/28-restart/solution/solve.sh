#!/bin/bash
set -e
./desk teziba search
