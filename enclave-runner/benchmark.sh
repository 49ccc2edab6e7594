#!/usr/bin/env bash
# Times the enclave's build, in simulation, beside the native one, and prints a table. Fails if a
# scan in the hardened enclave takes more than four times as long, as it does without AES-NI.
set -euo pipefail
cd "$(dirname "$0")/.."

output=${CARGO_TARGET_DIR:-target}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [[ -z ${OUBLIETTE_RUNNER:-} ]]; then
    cargo build --locked --release -p oubliette-runner
    OUBLIETTE_RUNNER=$output/release/oubliette-runner
fi
cargo build --locked --release -p oubliette-enclave --example benchmark
hardened=$(enclave-runner/build-enclave.sh --example benchmark | tail -n 1)
plain=$(enclave-runner/build-enclave.sh --no-lvi --example benchmark | tail -n 1)

in_enclave() {
    "$OUBLIETTE_RUNNER" --simulate "$1" "$scratch" --listen 127.0.0.1:0
}

# The builds take turns, and each figure is the best of three, so that a busy spell sways none.
for _ in 1 2 3; do
    "$output/release/examples/benchmark" "$scratch/store" | sed 's/^/native\t/'
    rm "$scratch/store"
    in_enclave "$hardened" | sed 's/^/hardened\t/'
    rm "$scratch/store"
    in_enclave "$plain" | sed 's/^/plain\t/'
    rm "$scratch/store"
done >"$scratch/times"

awk -F '\t' '
    !($2 in seen) { seen[$2]; names[++count] = $2 }
    !(($1, $2) in best) || $3 < best[$1, $2] { best[$1, $2] = $3 }
    END {
        print "| Work | Native | Enclave | Enclave, `--no-lvi` |\n|---|---|---|---|"
        for (i = 1; i <= count; i++) {
            name = names[i]
            native = best["native", name]
            ratio = best["hardened", name] / native
            printf "| %s | %.0f µs | %.1f× | %.1f× |\n", name, native / 1000, ratio, best["plain", name] / native
            if (name ~ /^Scan/) scan = ratio
        }
        if (!(scan > 0 && scan <= 4)) {
            print "error: a scan in the hardened enclave must take at most 4 times as long" >"/dev/stderr"
            exit 1
        }
    }' "$scratch/times"
