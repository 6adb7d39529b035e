#!/bin/bash
set -e
./desk file baskets.gugepu
