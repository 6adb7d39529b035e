#!/bin/bash
set -e
./desk file ropes.gugepu
