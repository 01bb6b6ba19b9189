#!/usr/bin/env bash
# An MCP server on stdio with the tools `ping` and `crash`. It notes in `server.log` when it starts,
# what is called, and how it ends. With the argument `stubborn`, it outlives the end of its input.
set -u
note() { echo "$1" >>server.log; }
reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }

trap 'note terminated; exit' TERM
note started
while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  id=${BASH_REMATCH[1]}
  case $line in
  *'"method":"initialize"'*)
    reply '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"desk","version":"1"}}'
    ;;
  *'"method":"tools/list"'*)
    reply '"result":{"tools":[{"name":"ping","inputSchema":{}},{"name":"crash","inputSchema":{}}]}'
    ;;
  *'"name":"crash"'*)
    note crash
    echo "out of memory" >&2
    exit 1
    ;;
  *'"name":"ping"'*)
    note ping
    reply '"result":{"content":[{"type":"text","text":"pong"}]}'
    [[ $line != *'"last":true'* ]] || exit 0
    ;;
  *) reply '"error":{"code":-32601,"message":"no such method"}' ;;
  esac
done
note closed
if [ "${1:-}" = stubborn ]; then
  sleep 600 &
  wait
fi
