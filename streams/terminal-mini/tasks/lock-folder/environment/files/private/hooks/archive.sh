#!/bin/bash
echo archiving
