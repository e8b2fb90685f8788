# Sourced by the other scripts, which set `root` first: installs packages, configures and builds.
# shellcheck shell=bash disable=SC2034,SC2154

build=${KVERIFY_BUILD_DIR:-$root/build}
jobs=${KVERIFY_JOBS:-$(nproc)}

build_packages=(
  g++
  cmake
  ninja-build
  antlr4
  catch2
  libantlr4-runtime-dev
  libboost-graph-dev
  libclang-19-dev
  libcli11-dev
  libfmt-dev
  libgmp-dev
  libssl-dev
  libz3-dev
  nlohmann-json3-dev
)
lint_packages=(
  clang-format
  clang-tidy
  jq
  shellcheck
)
test_packages=(
  chromium
  libxml2-utils
  neovim
  python3-jsonschema
)

# Prefixes every tool, to run it inside the conda environment if that is where the packages are.
launcher=()
in_environment() { "${launcher[@]}" "$@"; }

fail() {
  echo "error: $*" >&2
  exit 4
}

# Shows the command's output only if it fails.
quietly() {
  local log
  log=$(mktemp)
  if ! "$@" >"$log" 2>&1 </dev/null; then
    cat "$log" >&2
    rm -f "$log"
    fail "$* failed"
  fi
  rm -f "$log"
}

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

# Fails if packages are missing and this user cannot install them.
install_from_debian() {
  local missing=() as_root=() package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null && { sudo -n true 2>/dev/null || sudo -v; } || return 1
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  quietly "${as_root[@]}" apt-get update
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends -o DPkg::Lock::Timeout=120 "${missing[@]}"
}

install_from_conda() {
  local prefix=$build/environment conda
  conda=$(type -P micromamba mamba conda | head -n 1) || true
  [[ $conda ]] || fail "kverify needs Debian 12 with root or sudo, or else micromamba, mamba or conda; see docs/install.md"
  if ! cmp -s "$root/environment.yml" "$prefix/environment.yml"; then
    echo "Installing the packages of environment.yml into $prefix" >&2
    rm -rf "$prefix"
    quietly env CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$conda" env create -p "$prefix" -f "$root/environment.yml"
    cp "$root/environment.yml" "$prefix/environment.yml"
  fi
  launcher=("$conda" run -p "$prefix")
}

# Takes Debian's names. KVERIFY_PACKAGES=conda forces conda-forge, and KVERIFY_PACKAGES=system installs nothing.
install_packages() {
  mkdir -p "$build"
  case ${KVERIFY_PACKAGES:-} in
    system) ;;
    conda) install_from_conda ;;
    *) { [[ ! -d $build/environment ]] && is_debian_12 && install_from_debian "$@"; } || install_from_conda ;;
  esac
}

uses_debian_tools() { is_debian_12 && ((${#launcher[@]} == 0)); }

configure() {
  [[ ! -f $build/build.ninja ]] || return 0
  local options=()
  # As the tests do, which spares them a second build. Another compiler may have warnings that we have not seen.
  uses_debian_tools && options+=(-DKVERIFY_WERROR=ON)
  quietly in_environment cmake -S "$root" -B "$build" -G Ninja "${options[@]}"
}

build_targets() { in_environment cmake --build "$build" --parallel "$jobs" --target "$@"; }
