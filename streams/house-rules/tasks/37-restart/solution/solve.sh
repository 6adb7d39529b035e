#!/bin/bash
set -e
./desk teziba payroll
