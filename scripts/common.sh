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
  libcli11-dev
  libfmt-dev
  libgmp-dev
  libz3-dev
  nettle-dev
  nlohmann-json3-dev
)
importer_packages=(
  clang-22
  llvm-22-dev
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
  python3-numpy
  python3-pytest
)
# From conda-forge, as Debian 12 has no ruff. Other versions would disagree with them.
python_linters=(python=3.12 numpy=2.5 mypy=1.20 ruff=0.16)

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

find_conda() { type -P micromamba mamba conda | head -n 1 || true; }

# add_from_conda create|install PREFIX PACKAGE...
add_from_conda() { quietly "$(find_conda)" "$1" --yes --prefix "$2" --override-channels --channel conda-forge "${@:3}"; }

# conda_tools NAME PACKAGE...: keeps those packages in $build/NAME.
conda_tools() {
  local prefix=$build/$1
  [[ $(cat "$prefix/packages.txt" 2>/dev/null) != "${*:2}" ]] || return 0
  [[ $(find_conda) ]] || fail "installing ${*:2} needs micromamba, mamba or conda"
  echo "Installing ${*:2} into $prefix" >&2
  rm -rf "$prefix"
  add_from_conda create "$prefix" "${@:2}"
  echo "${*:2}" >"$prefix/packages.txt"
}

# The lines of environment.yml that only reading CUDA needs.
importer_mark='# reads CUDA$'

install_from_conda() {
  local prefix=$build/environment conda
  conda=$(find_conda)
  [[ $conda ]] || fail "kverify needs Debian 12 with root or sudo, or else micromamba, mamba or conda; see docs/install.md"
  if ! cmp -s "$root/environment.yml" "$prefix/environment.yml"; then
    echo "Installing the packages of environment.yml into $prefix" >&2
    rm -rf "$prefix"
    grep -v "$importer_mark" "$root/environment.yml" >"$prefix.yml"
    quietly env CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$conda" env create -p "$prefix" -f "$prefix.yml"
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

# Where importer/compile/toolchain.cpp looks.
has_cuda_headers() {
  local folder
  [[ -z ${CUDA_HOME:-}${CUDA_PATH:-} ]] || return 0
  for folder in "$(realpath -m "$(type -P nvcc || echo /none/bin/nvcc)")/../.." /usr/local/cuda \
    "${CONDA_PREFIX:-/none}" "$build/cuda-headers"; do
    folder=$(realpath -m "$folder")
    [[ -f $folder/include/cuda_runtime.h ]] && return 0
    compgen -G "$folder/targets/*/include/cuda_runtime.h" >/dev/null && return 0
  done
  return 1
}

install_cuda_headers() {
  local platform=linux-64
  if [[ ${KVERIFY_PACKAGES:-} == system ]] || has_cuda_headers; then return; fi
  [[ $(uname -m) != aarch64 ]] || platform=linux-aarch64
  if [[ -z $(find_conda) ]]; then
    echo "note: CUDA's headers are missing. Install the CUDA Toolkit, or micromamba so that they can be fetched" >&2
    return
  fi
  echo "Installing CUDA's headers, which are under NVIDIA's licence, into $build/cuda-headers" >&2
  rm -rf "$build/cuda-headers"
  add_from_conda create "$build/cuda-headers" cuda-version=13 cuda-{cudart-dev,crt-dev,cccl}_"$platform"
}

# After install_packages.
install_importer_packages() {
  local packages
  [[ ${KVERIFY_PACKAGES:-} != system ]] || return 0
  if ((${#launcher[@]} == 0)); then
    install_from_debian "${importer_packages[@]}" || fail "reading CUDA needs \`apt-get install ${importer_packages[*]}\`"
  elif [[ ! -f $build/environment/importer.stamp ]]; then
    mapfile -t packages < <(awk "/$importer_mark/ { print \$2 }" "$root/environment.yml")
    echo "Installing ${packages[*]} into $build/environment" >&2
    add_from_conda install "$build/environment" "${packages[@]}"
    touch "$build/environment/importer.stamp"
  fi
}

# Whether kverify may read CUDA, given these arguments. The files that it emitted itself have a mark, and are not read.
needs_importer() {
  local word
  [[ ${1:-} != import ]] || return 0
  [[ ${1:-} == verify ]] || return 1
  for word in "${@:2}"; do
    [[ $word != -p* ]] || return 0
    [[ $word == /* ]] || word=./$word
    [[ -f $word && ${word,,} =~ \.cuh?$ ]] && return 0
    [[ -d $word ]] || continue
    [[ -z $(find -H "$word" -mindepth 1 -name '.*' -prune -o -iname '*.cu' \
      -exec grep -LF '[kverify checksum ' {} + 2>/dev/null) ]] || return 0
  done
  return 1
}

configure() {
  [[ ! -f $build/build.ninja ]] || return 0
  local options=()
  # As the tests do, which spares them a second build. Another compiler may have warnings that we have not seen.
  uses_debian_tools && options+=(-DKVERIFY_WERROR=ON)
  quietly in_environment cmake -S "$root" -B "$build" -G Ninja "${options[@]}"
}

# CMake looks for LLVM only while it configures.
configure_importer() {
  configure
  grep -q '^build kverify-import:' "$build/build.ninja" || quietly in_environment cmake "$build"
  grep -q '^build kverify-import:' "$build/build.ninja" || fail "reading CUDA needs LLVM 22; see docs/install.md"
}

build_targets() { in_environment cmake --build "$build" --parallel "$jobs" --target "$@"; }
