#!/usr/bin/env bash
# Cargo's runner under cargo.sh: makes an image of a test or an example, and runs it in simulation.
#   simulate.sh ELF [ARGUMENTS...]
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)

# Tests use more memory and deeper stacks than the server does, and should say why they panic.
"$("$scripts/tools.sh")/ftxsgx-elf2sgxs" "$1" --output "$1.sgxs" --debug --threads 16 \
    --heap-size 0x30000000 --stack-size 0x200000 >&2
runner=${OUBLIETTE_RUNNER:-$scripts/../../target/debug/oubliette-runner}
exec "$runner" exec --simulate "$1.sgxs" -- "${@:2}"
