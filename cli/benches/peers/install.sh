#!/usr/bin/env bash
# Installs actionlint, GNU time and LangGraph into the folder $1. Needs micromamba and Python.
set -euo pipefail
if [ ! -d "$1/conda" ]; then
  micromamba create -q -y -p "$1/conda" -c conda-forge actionlint=1.7.12 time >&2
fi
[ -d "$1/python" ] || python3 -m venv "$1/python"
"$1/python/bin/pip" -q install -r "$(dirname "$0")/requirements.txt"
