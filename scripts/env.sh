# shellcheck shell=bash
# Sourced by every script here: strict mode, the repository root, and the tools that `setup` provides.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export CARGO_TARGET_DIR=$PWD/target
tools=$CARGO_TARGET_DIR/tools
# The private copies of one Postgres lie under `builds`, and `chosen` links to the pg_config that they are copied from.
builds=${SHIP_BUILDS:-target}
chosen=$PWD/$builds/tools/pg_config
export PGRX_PG_CONFIG_PATH=$PWD/$builds/pg_config
# Without root, Debian packages are unpacked here.
unpacked=$tools/unpacked

version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
pgrx_version=$(sed -n 's/^pgrx = .*"=\([0-9.]*\)".*/\1/p' extension/Cargo.toml)
# cargo-pgrx takes minutes to build and depends only on its version, so checkouts share it.
pgrx_root=${XDG_CACHE_HOME:-$HOME/.cache}/ship-sync/cargo-pgrx-$pgrx_version

export PATH=$tools/bin:$pgrx_root/bin:$PWD/node_modules/.bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

# This workaround changes RUSTFLAGS, so cargo and cargo-pgrx would each rebuild everything. x86-64 does not need it.
if [[ $(uname -m) == x86_64 ]]; then export CARGO_PGRX_DISABLE_GC_SECTIONS_WORKAROUND=1; fi

use_unpacked() {
  [[ -d $unpacked ]] || return 0
  local triplet clang
  triplet=$(uname -m)-linux-gnu
  unpacked_libs=$unpacked/usr/lib/$triplet:$unpacked/lib/$triplet:$unpacked/usr/lib/$triplet/pulseaudio
  export LD_LIBRARY_PATH=$unpacked_libs
  export LIBRARY_PATH=$unpacked_libs
  export CPATH=$unpacked/usr/include:$unpacked/usr/include/$triplet
  for clang in "$unpacked"/usr/lib/llvm-*; do
    if [[ -e $clang/lib/libclang.so ]]; then
      export LIBCLANG_PATH=$clang/lib
      export BINDGEN_EXTRA_CLANG_ARGS="-isystem $(echo "$clang"/lib/clang/*/include)"
    fi
  done
}
use_unpacked
headers=${chosen%/*}/include
[[ ! -d $headers ]] || export CPATH=${CPATH:+$CPATH:}$headers

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# Every build of the extension in a profile writes the same library file, so they take turns.
lock_extension() {
  mkdir -p "target/$1"
  exec 9>"target/$1/extension.lock"
  flock 9
}

pg_major() {
  "$1" --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/'
}

# Prints the cargo flags that select the version of the Postgres in use.
pg_features() {
  local major
  major=$(pg_major "$builds/pg_config")
  grep -q "^default = .*\"pg$major\"" extension/Cargo.toml || echo "--no-default-features --features pg$major"
}
