#!/usr/bin/env bash
# Runs cargo for the enclave's target, with the tests and examples in simulation:
#   cargo.sh [--avx512] [--no-lvi] COMMAND [ARGUMENTS...]
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
cd "$scripts/../.."

target=x86_64-fortanix-unknown-sgx
sysroot=$("$scripts/sysroot.sh")
commit=$(rustc -vV | sed -n 's/^commit-hash: //p')
output=${CARGO_TARGET_DIR:-target}
flags=("--sysroot=$sysroot")
while [[ ${1:-} == --* ]]; do
    case $1 in
    --avx512) flags+=("-Ctarget-feature=+avx512f,+avx512vl,+avx512bw,+vaes,+vpclmulqdq") ;;
    --no-lvi) flags+=("-Ctarget-feature=-lvi-cfi,-lvi-load-hardening") ;;
    *) break ;;
    esac
    output+=/${1#--}
    shift
done

# Panic messages hold the paths of sources, which must not differ from one machine to the next.
cargo fetch --quiet --locked --target "$target"
flags+=("--remap-path-prefix=$sysroot/lib/rustlib/src/rust=/rustc/$commit")
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
    flags+=("--remap-path-prefix=$registry=/registry")
done
printf -v list "'''%s'''," "${flags[@]}"

# Any of these would replace or extend the flags in .cargo/config.toml.
unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_TARGET_X86_64_FORTANIX_UNKNOWN_SGX_RUSTFLAGS
exec cargo "$1" --locked --target "$target" --target-dir "$output" \
    --config "target.$target.rustflags=[$list]" \
    --config "target.$target.runner='''enclave-runner/scripts/simulate.sh'''" "${@:2}"
