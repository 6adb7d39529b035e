#!/bin/bash
set -e
./desk file washers.gugepu
