#!/bin/bash
set -e
./desk file ladders.gugepu
