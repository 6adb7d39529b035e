#!/bin/bash
set -e
./desk file candles.gugepu
