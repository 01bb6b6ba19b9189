#!/bin/sh
status=0
expect() {
  got=$(sh slug.sh "$1")
  if [ "$got" = "$2" ]; then
    echo "ok: $1"
  else
    echo "FAILED: $1 gave $got, not $2"
    status=1
  fi
}
expect "Hello World" hello-world
expect "Plans, not promises" plans-not-promises
exit $status
