#!/usr/bin/env bash
# Prints the folder that holds Fortanix's tools, after installing them in the cache if need be.
# The version is fixed because it lays out the image, and so has a say in the measurement.
set -euo pipefail

version=0.6.4
cache=${OUBLIETTE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/oubliette}
root=$cache/fortanix-sgx-tools-$version

mkdir -p "$cache"
exec 9>"$root.lock"
flock 9
if [[ ! -x $root/bin/ftxsgx-elf2sgxs ]]; then
    if ! command -v protoc >/dev/null || ! pkg-config --exists openssl 2>/dev/null; then
        echo "error: building fortanix-sgx-tools needs protoc, pkg-config and OpenSSL's headers" >&2
        echo "help: on Debian, run 'apt-get install protobuf-compiler pkg-config libssl-dev'" >&2
        exit 1
    fi
    echo "installing fortanix-sgx-tools $version in $root, once" >&2
    # Unoptimised, since compiling them takes far longer than running them ever does.
    CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --locked --debug --root "$root" \
        "fortanix-sgx-tools@$version" >&2
fi
echo "$root/bin"
