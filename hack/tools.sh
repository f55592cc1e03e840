#!/usr/bin/env bash
# Makes the named programs available, and prints the directories to put first on PATH:
#
#   PATH="$(hack/tools.sh helm kustomize):$PATH"
#
# A program already on PATH is used as it is. The others are installed once, at the
# versions pinned here, under $EVENKEEL_TOOLS (default: ~/.cache/evenkeel/tools).
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${EVENKEEL_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/evenkeel/tools}
kubernetes=1.34.3
known="etcd kube-apiserver kube-scheduler kube-controller-manager kubectl prometheus promtool prometheus-node-exporter victoria-metrics helm kustomize golangci-lint chromium buildah"

say() { echo "hack/tools.sh: $*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

# Each from_* function installs a program unless it is cached, and sets dir to its directory.

from_conda() {
  local program=$1 package=$2 version=$3 conda
  local prefix=$cache/$package-$version
  dir=$prefix/bin
  [[ -e $prefix/.complete ]] && return
  for conda in micromamba mamba conda ""; do have "$conda" && break; done
  [[ -n $conda ]] || die "$program is not on PATH: install it (version $version), or install micromamba, mamba or conda and run this again"
  say "installing $package $version from conda-forge"
  rm -rf "$prefix"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package=$version" >&2
  touch "$prefix/.complete"
}

from_source() {
  local program=$1
  dir=$cache/$program-$(cksum <"$root/hack/$program/go.mod" | cut -d' ' -f1)
  [[ -x $dir/$program ]] && return
  say "building $program"
  mkdir -p "$dir"
  go build -C "$root/hack/$program" -buildvcs=false -o "$dir/$program.partial" . >&2
  mv "$dir/$program.partial" "$dir/$program"
}

refresh_apt() {
  [[ $EUID -eq 0 && -z ${refreshed:-} ]] || return 0
  apt-get update -qq >&2
  refreshed=yes
}

# The first of the packages that exists is unpacked, not installed: installing it would start a service.
from_debian() {
  local program=$1 package
  dir=$cache/$program
  [[ -x $dir/$program ]] && return
  have apt-get || die "$program is not on PATH: install it from its project's releases"
  say "unpacking $program from the distribution's package"
  refresh_apt
  local work=$dir.partial
  rm -rf "$work"
  mkdir -p "$work" "$dir"
  for package; do
    (cd "$work" && apt-get download -qq "$package" >&2) && break
  done
  dpkg-deb --extract "$work"/*.deb "$work/files"
  mv "$work/files/usr/bin/$program" "$dir/$program"
  rm -rf "$work"
}

from_apt() {
  local program=$1
  if ! have apt-get || [[ $EUID -ne 0 ]]; then
    die "$program is not on PATH: install it with your package manager, as in 'sudo apt-get install $program'"
  fi
  say "installing $program with apt-get"
  refresh_apt
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$program" >&2
  dir=$(dirname "$(command -v "$program")")
}

# Before 3.5.13, etcd cannot serve the API server's streaming lists.
etcd_is_recent() {
  local version
  version=$(etcd --version 2>/dev/null | sed -n 's/^etcd Version: //p')
  [[ $(printf '%s\n' 3.5.13 "$version" | sort -V | head -n1) == 3.5.13 ]]
}

on_path() { have "$1" && { [[ $1 != etcd ]] || etcd_is_recent; }; }

install_program() {
  case $1 in
    kube-apiserver | kube-scheduler | kube-controller-manager) from_conda "$1" kubernetes-server $kubernetes ;;
    kubectl) from_conda "$1" kubernetes-client $kubernetes ;;
    prometheus) from_conda "$1" prometheus 2.34.0 ;;
    helm) from_conda "$1" kubernetes-helm 4.2.0 ;;
    kustomize) from_conda "$1" kustomize 5.8.1 ;;
    golangci-lint) from_conda "$1" golangci-lint 2.12.2 ;;
    etcd) from_source etcd ;;
    promtool) from_debian promtool prometheus ;;
    prometheus-node-exporter | victoria-metrics) from_debian "$1" ;;
    chromium | buildah) from_apt "$1" ;;
  esac
}

[[ $# -gt 0 ]] || die "usage: hack/tools.sh NAME..., with names from: $known"
for program; do
  [[ " $known " == *" $program "* ]] || die "unknown program \"$program\"; known: $known"
done

mkdir -p "$cache"
if have flock; then
  exec 9>"$cache/.lock"
  flock 9
fi

# Programs found on PATH add no directory: putting /usr/bin first could hide the user's Go.
# The cache itself always ends the list, since an empty entry in PATH means the current directory.
dirs=
for program; do
  on_path "$program" && continue
  install_program "$program"
  [[ $dir != "$cache"/* || :$dirs == *":$dir:"* ]] || dirs+=$dir:
done
echo "$dirs$cache"
