#!/usr/bin/env bash
# Keep a copy of one file in the copies folder.
set -e

mkdir -p copies
name=$(basename $1)
cp $1 copies/$name.bak
echo "saved copies/$name.bak"
