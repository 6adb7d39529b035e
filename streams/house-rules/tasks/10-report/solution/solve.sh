#!/bin/bash
set -e
./desk file kettles.gugepu
