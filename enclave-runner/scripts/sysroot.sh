#!/usr/bin/env bash
# Prints a sysroot that holds the standard library for x86_64-fortanix-unknown-sgx: rustup's where
# it has or can add the target, and else one that is built from source and cached.
set -euo pipefail

target=x86_64-fortanix-unknown-sgx
cache=${OUBLIETTE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/oubliette}
toolchain=$(rustc --print sysroot)
release=$(rustc -vV | sed -n 's/^release: //p')
commit=$(rustc -vV | sed -n 's/^commit-hash: //p')
# The number counts changes to the recipe below.
sysroot=$cache/sysroot-1-$release-${commit:0:9}

use() {
    if [[ -d $1/lib/rustlib/$target/lib ]]; then
        echo "$1"
        exit
    fi
}

build_libunwind() {
    local source=$1 flags file
    flags=(-c -O3 -fPIC -funwind-tables -fvisibility=hidden -fno-stack-protector -ffreestanding
        -fbuiltin -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=0 -DRUST_SGX=1 -D__NO_STRING_INLINES
        -D__NO_MATH_INLINES -DNDEBUG -D_LIBUNWIND_IS_BAREMETAL -D_LIBUNWIND_IS_NATIVE_ONLY
        -D_LIBUNWIND_DISABLE_VISIBILITY_ANNOTATIONS -w "-I$source/include"
        "-ffile-prefix-map=$source=/libunwind")
    for file in UnwindLevel1.c UnwindLevel1-gcc-ext.c UnwindRustSgx.c; do
        cc "${flags[@]}" -std=c99 -fexceptions "$source/src/$file"
    done
    cc "${flags[@]}" "$source"/src/UnwindRegisters{Save,Restore}.S
    c++ "${flags[@]}" -std=c++17 -nostdinc++ -fno-exceptions -fno-rtti "$source/src/libunwind.cpp"
    ar crsD libunwind.a ./*.o
}

build() {
    local work=$sysroot.work
    local source=$work/conda/lib/rustlib/src/rust lib=$work/sysroot/lib/rustlib/$target/lib
    rm -rf "$work"
    mkdir -p "$lib"
    # The folder may pin a toolchain, and the build happens outside it.
    export PATH=$toolchain/bin:$PATH
    cd "$work"
    micromamba create --quiet --yes --no-deps --prefix "$work/conda" \
        --override-channels --channel conda-forge "rust-src=$release"
    build_libunwind "$source/src/llvm-project/libunwind"
    local flags=(-Zforce-unstable-if-unmarked -Cembed-bitcode=yes
        "--remap-path-prefix=$source=/rustc/$commit"
        "--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo")
    RUSTC_BOOTSTRAP=1 CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
        cargo build --quiet --locked --release --target "$target" --target-dir "$work/target" \
        --manifest-path "$source/library/sysroot/Cargo.toml" --features panic-unwind,backtrace
    cp libunwind.a "$work/target/$target"/release/deps/*.rlib "$lib"
    cd "$cache"
    mv "$work/sysroot" "$sysroot"
    rm -rf "$work"
}

use "$toolchain"
use "$sysroot"
rustup target add "$target" >/dev/null 2>&1 || true
use "$toolchain"

if ! command -v micromamba >/dev/null; then
    echo "error: rustup cannot add $target, and there is no micromamba to fetch its source" >&2
    echo "help: install micromamba, or run 'rustup target add $target' to see why it fails" >&2
    exit 1
fi
mkdir -p "$cache"
exec 9>"$sysroot.lock"
flock 9
use "$sysroot"
echo "rustup cannot add $target: building its standard library, once" >&2
build >&2 9>&-
use "$sysroot"
