#!/usr/bin/env bash
# Serves LiteLLM's proxy on loopback, in front of the model at ZUNO_TEST_MODEL_URL, runs a command,
# and stops it. ZUNO_TEST_PROXY_URL and ZUNO_TEST_PROXY_KEY hold the proxy's address and key.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cache=${ZUNO_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/zuno-tests}
# shellcheck source=testdata/local-model/serve.sh
source "$here/serve.sh"

# It pins its own versions of the vendors' SDKs, so it has an environment of its own.
python=$cache/litellm
if ! cmp -s "$here/litellm.txt" "$python/installed"; then
  python3 -m venv --clear "$python"
  "$python/bin/pip" -q install -r "$here/litellm.txt"
  cp "$here/litellm.txt" "$python/installed"
fi

export ZUNO_TEST_PROXY_KEY=sk-zuno-test
cat >"$cache/litellm.yaml" <<END
model_list:
  - model_name: smol
    litellm_params: { model: hosted_vllm/smol, api_base: "$ZUNO_TEST_MODEL_URL" }
general_settings: { master_key: $ZUNO_TEST_PROXY_KEY }
END

# Each of these keeps it from downloading a file as it starts.
export LITELLM_LOCAL_MODEL_COST_MAP=True LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True
export LITELLM_LOCAL_AUTOROUTER_PRESETS=True LITELLM_LOCAL_BLOG_POSTS=True
export LITELLM_LOCAL_POLICY_TEMPLATES=True HF_HUB_OFFLINE=1

port=$(free_port)
serve "$cache/litellm.log" "http://127.0.0.1:$port/health/liveliness" \
  env NO_PROXY=127.0.0.1 "$python/bin/litellm" --config "$cache/litellm.yaml" \
  --host 127.0.0.1 --port "$port" --telemetry False

ZUNO_TEST_PROXY_URL=http://127.0.0.1:$port "$@"
