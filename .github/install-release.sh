#!/usr/bin/env bash
# The first step of action.yml. Downloads a release's archive, checks its SHA-256, and puts `zuno` on
# the PATH of the job's later steps.
set -euo pipefail

fail() {
  echo "::error title=zuno was not installed::$1"
  exit 1
}

if [[ ! ${ZUNO_SHA256:-} =~ ^[0-9a-fA-F]{64}$ ]]; then
  fail "sha256 must be the 64 hex digits in the archive's .sha256 file."
fi

url=${ZUNO_URL:-}
if [ -z "$url" ]; then
  version=${ZUNO_VERSION:-}
  version=${version#v}
  if [[ ! $version =~ ^[0-9][0-9A-Za-z.+-]*$ || -z ${ZUNO_REPOSITORY:-} ]]; then
    fail "Set version, such as 0.1.0, or else url. An action that is used by its path needs url."
  fi
  case $(uname -sm) in
    "Linux x86_64") platform=x86_64-unknown-linux-gnu ;;
    "Linux aarch64") platform=aarch64-unknown-linux-gnu ;;
    "Darwin x86_64") platform=x86_64-apple-darwin ;;
    "Darwin arm64") platform=aarch64-apple-darwin ;;
    *) fail "There is no release for $(uname -sm). Use a Linux or macOS runner." ;;
  esac
  url=$GITHUB_SERVER_URL/$ZUNO_REPOSITORY/releases/download/v$version/zuno-$version-$platform.tar.gz
fi

folder=$(mktemp -d "$RUNNER_TEMP/zuno.XXXXXX")
if ! curl --fail --silent --show-error --location --retry 3 --max-time 300 \
  --output "$folder.tar.gz" --url "$url"; then
  fail "The archive cannot be downloaded. Check version or url."
fi
read -r actual _ < <(openssl dgst -sha256 -r <"$folder.tar.gz")
if [ "$actual" != "$(tr A-F a-f <<<"$ZUNO_SHA256")" ]; then
  fail "The archive has the SHA-256 $actual, not $ZUNO_SHA256. Each version and platform has its own."
fi
tar -xzf "$folder.tar.gz" -C "$folder" --strip-components 1
"$folder/zuno" --version
echo "$folder" >>"$GITHUB_PATH"
