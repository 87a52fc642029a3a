#!/bin/sh
# Keeps a producer's list in a file, with curl alone.
#
#   allot-fetch.sh POOL PRODUCER FILE [FORMAT]
#
# It reads ALLOT_URL, ALLOT_TOKEN, ALLOT_CA_CERT and ALLOT_TIMEOUT (seconds to retry for), and
# prints `changed` when it has replaced the file. In an outage it keeps an earlier copy and exits 0.
# Without one, or when the server refuses, it exits 1.
set -eu

if [ $# -lt 3 ]; then
  echo "usage: $0 POOL PRODUCER FILE [FORMAT]" >&2
  exit 2
fi
pool=$1 file=$3 format=${4:-env} timeout=${ALLOT_TIMEOUT:-10}
producer=$(printf %s "$2" | sed 's/%/%25/g; s|/|%2F|g')
url=${ALLOT_URL:-http://127.0.0.1:7171}

# Beside the file, so that the rename is atomic; and a copy of it, so that its mode is kept.
new=$file.new.$$ headers=$file.headers.$$
trap 'rm -f "$new" "$headers"' EXIT
trap 'exit 1' INT TERM
if [ -f "$file" ]; then cp -p "$file" "$new"; fi
: >"$new"

# The token goes in on standard input, where other users cannot see it.
status=$(
  if [ -n "${ALLOT_TOKEN:-}" ]; then printf 'Authorization: Bearer %s\n' "$ALLOT_TOKEN"; fi |
    curl --silent --show-error --globoff --header @- ${ALLOT_CA_CERT:+--cacert "$ALLOT_CA_CERT"} \
      --max-time "$timeout" --retry 100 --retry-connrefused --retry-max-time "$timeout" \
      --output "$new" --dump-header "$headers" --write-out '%{http_code}' \
      "${url%/}/v1/pools/$pool/assignments/$producer?format=$format"
) || status=none

# Anything may answer 200: a proxy's login page must not be taken for a list.
if [ "$status" = 200 ] && grep -qi '^allot-version:' "$headers"; then
  if ! cmp -s "$new" "$file"; then
    mv -f "$new" "$file"
    echo changed
  fi
elif [ "${status#4}" != "$status" ] && [ "$status" != 408 ] && [ "$status" != 429 ]; then
  echo "error: allot refused with $status: $(cat "$new")" >&2
  exit 1
elif [ -s "$file" ]; then
  echo "warning: no list from allot (status: $status); keeping the earlier copy" >&2
else
  echo "error: no list from allot (status: $status), and there is no earlier copy to keep" >&2
  exit 1
fi
