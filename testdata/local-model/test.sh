#!/usr/bin/env bash
# Sets up llama.cpp and a 135M model, serves it on loopback, runs the tests that need it with LiteLLM's
# proxy beside it, and stops both. With arguments, runs just that command instead;
# ZUNO_TEST_MODEL_URL holds the server's address.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cache=${ZUNO_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/zuno-tests}
model=$cache/smollm2-135m-q8_0.gguf
mkdir -p "$cache"
# shellcheck source=testdata/local-model/serve.sh
source "$here/serve.sh"

server=$(command -v llama-server || echo "$cache/llama/bin/llama-server")
if [ ! -x "$server" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "error: put llama-server on PATH, or install micromamba to get conda-forge's build" >&2
    exit 1
  fi
  micromamba create -q -y -p "$cache/llama" -c conda-forge 'llama.cpp=9222=cpu*'
fi

if [ ! -f "$model" ]; then
  python3 -m venv "$cache/python"
  "$cache/python/bin/pip" -q install -r "$here/requirements.txt"
  "$cache/python/bin/python" "$here/to_gguf.py" "$model.partial"
  mv "$model.partial" "$model"
fi

port=$(free_port)
serve "$cache/server.log" "http://127.0.0.1:$port/health" \
  "$server" -m "$model" --alias smol --host 127.0.0.1 --port "$port" --offline \
  --jinja --chat-template-file "$here/tools.jinja" \
  -c 16384 -np 2 -t 2 -dev none --no-op-offload --no-cache-prompt

export ZUNO_TEST_MODEL_URL=http://127.0.0.1:$port/v1
if [ $# -gt 0 ]; then
  "$@"
else
  cd "$here/../.."
  "$here/litellm.sh" cargo test --workspace --test suite -- --ignored --test-threads 1 real_model
fi
