#!/usr/bin/env bash
# Serves Arize Phoenix, a receiver of OpenTelemetry traces, runs the tests that need it, and stops it.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cache=${ZUNO_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/zuno-tests}
python=$cache/phoenix
# shellcheck source=testdata/local-model/serve.sh
source "$here/../local-model/serve.sh"
cd "$here/../.."

if [ "${1:-}" != inside ]; then
  if ! cmp -s "$here/phoenix.txt" "$python/installed"; then
    python3 -m venv --clear "$python"
    "$python/bin/pip" -q install -r "$here/phoenix.txt"
    cp "$here/phoenix.txt" "$python/installed"
  fi
  cargo test --workspace --test suite --no-run
  data=$(mktemp -d)
  trap 'rm -rf "$data"' EXIT
  # Its gRPC port listens on every address, so it gets a network that has only loopback.
  PHOENIX_WORKING_DIR=$data bwrap --dev-bind / / --unshare-net --die-with-parent "$here/test.sh" inside
  exit
fi

export PHOENIX_HOST=127.0.0.1 PHOENIX_PORT=6006 PHOENIX_GRPC_PORT=4317
export PHOENIX_TELEMETRY_ENABLED=false PHOENIX_ALLOW_EXTERNAL_RESOURCES=false
export PHOENIX_DISABLE_AGENT_ASSISTANT=true
export ZUNO_TEST_PHOENIX_URL=http://$PHOENIX_HOST:$PHOENIX_PORT
export ZUNO_TEST_PHOENIX_GRPC_URL=http://$PHOENIX_HOST:$PHOENIX_GRPC_PORT
serve "$cache/phoenix.log" "$ZUNO_TEST_PHOENIX_URL/healthz" "$python/bin/phoenix" serve
cargo test --offline --workspace --test suite -- --ignored phoenix
