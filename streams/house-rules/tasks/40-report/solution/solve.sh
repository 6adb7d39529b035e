#!/bin/bash
set -e
./desk file barrels.gugepu
