#!/usr/bin/env bash
# Builds the enclave's image. Prints its MRENCLAVE, and then its path.
set -euo pipefail
scripts=$(cd "$(dirname "$0")/scripts" && pwd)
cd "$scripts/../.."

usage() {
    cat <<END
usage: build-enclave.sh [--no-lvi] [--debug] [--example NAME]
  --no-lvi        leave out the hardening against load value injection
  --debug         let the enclave print its panic messages, which may show secrets
  --example NAME  build that example of crates/enclave, in place of the server
END
}

variant=() debug=() what=(--bin oubliette-enclave) name=oubliette-enclave suffix=
output=${CARGO_TARGET_DIR:-target}
while (($#)); do
    case $1 in
    --no-lvi) variant=(--no-lvi) output=${CARGO_TARGET_DIR:-target}/no-lvi ;;
    --debug) debug=(--debug) suffix=-debug ;;
    --example)
        (($# > 1)) || { usage >&2 && exit 2; }
        what=(--example "$2") name=examples/$2
        shift
        ;;
    -h | --help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
    esac
    shift
done

setting() {
    sed -n "s/^$1 = //p" crates/enclave/Cargo.toml | tr -d _
}

tools=$("$scripts/tools.sh")
"$scripts/cargo.sh" "${variant[@]}" build --release -p oubliette-enclave "${what[@]}" >&2
elf=$(realpath "$output/x86_64-fortanix-unknown-sgx/release/$name")
image=$elf$suffix.sgxs
# By way of another name, so that a runner that is starting never reads half an image.
"$tools/ftxsgx-elf2sgxs" "$elf" --output "$image.$$" "${debug[@]}" --threads "$(setting threads)" \
    --heap-size "$(setting heap-size)" --stack-size "$(setting stack-size)" >&2
mv "$image.$$" "$image"

echo "MRENCLAVE $(sha256sum <"$image" | cut -d' ' -f1)"
echo "$image"
