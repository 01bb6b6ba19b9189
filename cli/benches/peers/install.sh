#!/usr/bin/env bash
# Installs actionlint, bubblewrap, GNU time, Temporal, LangGraph and two earlier zunos into
# the folder $1. Needs micromamba and Python.
set -euo pipefail
if [ ! -x "$1/conda/bin/temporal" ]; then
  rm -rf "$1/conda"
  micromamba create -q -y -p "$1/conda" -c conda-forge actionlint=1.7.12 bubblewrap time \
    temporalio-cli=1.7.0 >&2
fi
[ -x "$1/python/bin/pip" ] || python3 -m venv --clear "$1/python"
"$1/python/bin/pip" -q install -r "$(dirname "$0")/requirements.txt"

# Builds the commit $2 of this repository in the folder $1.
build() {
  if [ ! -x "$1/target/release/zuno" ]; then
    mkdir -p "$1"
    git -C "$(dirname "$0")/../../.." archive "$2" | tar -x -C "$1"
    (cd "$1" && cargo build --release --locked -p zuno --target-dir target >&2)
  fi
}
build "$1/released" 9abf8c6
build "$1/headless" 5d59067
