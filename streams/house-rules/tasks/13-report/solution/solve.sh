#!/bin/bash
set -e
./desk file brushes.gugepu
