#!/bin/sh
# Prints a title as it appears in a URL. It has two faults, which test.sh shows.
printf '%s\n' "$1" | tr ' ' '-'
