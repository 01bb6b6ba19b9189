#!/usr/bin/env bash
# Installs actionlint, bubblewrap, GNU time, Temporal, LangGraph and an earlier zuno into the
# folder $1. Needs micromamba and Python.
set -euo pipefail
if [ ! -x "$1/conda/bin/temporal" ]; then
  rm -rf "$1/conda"
  micromamba create -q -y -p "$1/conda" -c conda-forge actionlint=1.7.12 bubblewrap time \
    temporalio-cli=1.7.0 >&2
fi
[ -x "$1/python/bin/pip" ] || python3 -m venv --clear "$1/python"
"$1/python/bin/pip" -q install -r "$(dirname "$0")/requirements.txt"

# The first release, from this repository's history.
released=$1/released
if [ ! -x "$released/target/release/zuno" ]; then
  mkdir -p "$released"
  git -C "$(dirname "$0")/../../.." archive 9abf8c6 | tar -x -C "$released"
  (cd "$released" && cargo build --release --locked -p zuno --target-dir target >&2)
fi
