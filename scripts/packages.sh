# shellcheck shell=bash
# Gets Debian or Ubuntu packages: root installs them, and anyone else unpacks them under target/.

apt_options=(-qq)
if ((EUID != 0)); then
  apt_options+=(-o "Dir::State::lists=$tools/apt/lists" -o "Dir::Cache=$tools/apt/cache" -o Debug::NoLocking=1)
fi

apt_update() {
  [[ -z ${apt_updated:-} ]] || return 0
  command -v apt-get >/dev/null || fail "install $1, then run make again"
  mkdir -p "$tools"/apt/{lists,cache/archives}/partial
  # One unreachable third-party source should not stop us; a package that is really missing fails below.
  apt-get "${apt_options[@]}" update || true
  apt_updated=1
}

apt_has() {
  apt-cache "${apt_options[@]}" policy "$1" | grep 'Candidate: [0-9]' >/dev/null
}

apt_get() {
  apt_update "$*"
  echo "Getting $*" >&2
  if ((EUID == 0)); then
    DEBIAN_FRONTEND=noninteractive apt-get "${apt_options[@]}" -o DPkg::Lock::Timeout=300 \
      install -y --no-install-recommends "$@" </dev/null
    return
  fi
  apt-get "${apt_options[@]}" install -y --no-install-recommends --download-only "$@" </dev/null
  local archive
  for archive in "$tools"/apt/cache/archives/*.deb; do
    dpkg -x "$archive" "$unpacked"
  done
  rm -f "$unpacked/relocated"
  use_unpacked
}

# Usage: apt_unpack FOLDER PACKAGE...
apt_unpack() (
  mkdir -p "$1"
  cd "$1"
  apt-get "${apt_options[@]}" download "${@:2}"
  for archive in ./*.deb; do
    dpkg -x "$archive" .
    rm "$archive"
  done
)

# Writes a launcher, so that an unpacked program finds its libraries even when make did not start it.
# It runs in the unpacked /usr, which is where the paths that `relocate` has changed lead.
launcher() {
  printf '#!/usr/bin/env bash\ncd %q && LD_LIBRARY_PATH=%q exec %q "$@"\n' "$unpacked/usr" "$unpacked_libs" "$2" >"$1"
  chmod 755 "$1"
}

# Usage: relocate PATH FILE...
# Some programs have the path of their helpers built in. This makes /usr/PATH relative in those files, at the same length.
relocate() {
  local file
  for file in "${@:2}"; do
    if [[ -f $file ]]; then LC_ALL=C sed -i --follow-symlinks "s|/usr/$1|././/$1|g" "$file"; fi
  done
}
