#!/bin/bash
set -e
./desk koruli T-77
