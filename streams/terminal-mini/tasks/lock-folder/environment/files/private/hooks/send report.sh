#!/bin/bash
echo sending
