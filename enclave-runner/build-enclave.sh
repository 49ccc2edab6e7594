#!/usr/bin/env bash
# Builds the enclave's image. Prints its MRENCLAVE, and then its path.
set -euo pipefail
scripts=$(cd "$(dirname "$0")/scripts" && pwd)
cd "$scripts/../.."

usage() {
    cat <<END
usage: build-enclave.sh [--memory SIZE] [--avx512] [--no-lvi] [--debug] [--example NAME]
  --memory SIZE   the engine's budget, in MiB or GiB, such as 4GiB [default and least: 96MiB]
  --avx512        use AVX-512 and vector AES, as servers since Ice Lake can
  --no-lvi        leave out the hardening against load value injection
  --debug         let the enclave print its panic messages, which may show secrets
  --example NAME  build that example of crates/enclave, in place of the server
END
}

least_mib=96 most_mib=$((128 << 10))
budget_mib=$least_mib
variant=() debug=() what=(--bin oubliette-enclave) name=oubliette-enclave suffix=
output=${CARGO_TARGET_DIR:-target}
while (($#)); do
    case $1 in
    --avx512 | --no-lvi) variant+=("$1") output+=/${1#--} ;;
    --debug) debug=(--debug) suffix=-debug ;;
    --memory)
        budget_mib=0
        if [[ ${2:-} =~ ^([1-9][0-9]{0,8})\ ?([MmGg])(i?[Bb])?$ ]]; then
            budget_mib=${BASH_REMATCH[1]}
            [[ ${BASH_REMATCH[2]} == [Mm] ]] || budget_mib=$((budget_mib << 10))
        fi
        if ((budget_mib < least_mib || budget_mib > most_mib)); then
            echo "error: --memory takes a whole number of MiB or GiB, from 96MiB to 128GiB" >&2
            exit 2
        fi
        shift
        ;;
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

# The enclave works out its budget from the size of its heap, which is measured.
heap=$(($(setting heap-size) + (2 * (budget_mib - least_mib) << 20)))
((budget_mib == least_mib)) || suffix+=-${budget_mib}MiB

tools=$("$scripts/tools.sh")
"$scripts/cargo.sh" "${variant[@]}" build --release -p oubliette-enclave "${what[@]}" >&2
elf=$(realpath "$output/x86_64-fortanix-unknown-sgx/release/$name")
image=$elf$suffix.sgxs
# By way of another name, so that a runner that is starting never reads half an image.
"$tools/ftxsgx-elf2sgxs" "$elf" --output "$image.$$" "${debug[@]}" --threads "$(setting threads)" \
    --heap-size "$heap" --stack-size "$(setting stack-size)" >&2
mv "$image.$$" "$image"

echo "MRENCLAVE $(sha256sum <"$image" | cut -d' ' -f1)"
echo "$image"
