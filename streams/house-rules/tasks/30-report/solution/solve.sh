#!/bin/bash
set -e
./desk file valves.gugepu
