# Sourced by the benchmarks that time the programs: builds them, and starts in a scratch folder.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
# shellcheck source=scripts/common.sh
source "$root/scripts/common.sh"

"$root/scripts/run" --version >/dev/null
if is_debian_12; then install_from_debian hyperfine jq time || true; fi
for tool in hyperfine jq time; do type -P $tool >/dev/null || fail "the benchmarks need $tool"; done
PATH=$(realpath "$build"):$PATH
runs=${RUNS:-5}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$root/tests/corpus" corpus

# milliseconds COMMAND: the median wall time of the whole process. The caller checks the verdict.
milliseconds() {
  hyperfine --shell=none --ignore-failure --runs "$runs" --export-json times.json "$1" >/dev/null 2>&1
  jq '.results[0].median * 10000 | round / 10' times.json
}

# megabytes COMMAND...: the peak resident memory of the largest process.
megabytes() {
  command time --quiet --format %M --output memory.txt "$@" >/dev/null
  echo $(($(<memory.txt) / 1024))
}

ratio() { jq -n "$1 / $2 * 100 | round / 100"; }

echo "$(grep -m 1 'model name' /proc/cpuinfo | cut -d: -f2- | xargs), $(nproc) cores; medians of $runs runs"
