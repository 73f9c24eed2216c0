#!/usr/bin/env bash
# Runs libFuzzer on each parser: fuzz.sh BUILD MINUTES JOBS [PARSER...]
#
# Corpora, logs and inputs that fail are kept in BUILD/fuzz/. Once a failure is mended, add its input
# to tests/cpp/fuzz/inputs/, which the tests replay.
set -euo pipefail
export inputs=${0%/*}/../tests/cpp/fuzz/inputs build=$1 seconds=$(($2 * 60))
jobs=$3
parsers=("${@:4}")
((${#parsers[@]})) || mapfile -t parsers < <(ls "$inputs")

fuzz() {
  local own=$build/fuzz/$1 status=0
  mkdir -p "$own/corpus"
  HEADRACE_PARSER=$1 "$build/tests/cpp/fuzzer" -max_total_time="$seconds" -max_len=8192 -timeout=25 \
    -malloc_limit_mb=512 -artifact_prefix="$own/" "$own/corpus" "$inputs/$1" >"$own/log" 2>&1 || status=1
  echo "$1: $(tail -n 1 "$own/log")"
  return $status
}
export -f fuzz
printf '%s\n' "${parsers[@]}" | xargs -P "$jobs" -n 1 bash -c 'fuzz "$0"'
