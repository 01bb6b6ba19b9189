# shellcheck shell=bash
# Starts a server for as long as the script that sources this runs.

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# usage: serve LOG HEALTH_URL COMMAND...
serve() {
  local log=$1 health=$2
  shift 2
  "$@" >"$log" 2>&1 &
  pid=$!
  trap 'kill "$pid" 2>/dev/null; wait "$pid" 2>/dev/null || true' EXIT
  for _ in $(seq 360); do
    curl -fs --noproxy '*' "$health" >/dev/null && return
    kill -0 "$pid" 2>/dev/null || break
    sleep 0.5
  done
  tail "$log" >&2
  echo "error: nothing became ready at $health" >&2
  exit 1
}
