#!/bin/sh
# HiGHS is built from source, which takes a C++ compiler, cmake and libclang. The tests' checker takes Python.
# Installs those that are missing or, without the right to, prints the command that does.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }

has_libclang() {
    [ -n "${LIBCLANG_PATH:-}" ] && return
    # Apple's command-line tools include it.
    [ "$(uname)" = Darwin ] && xcode-select -p >/dev/null 2>&1 && return
    for library in /usr/lib/llvm*/lib/libclang.so* /usr/lib/llvm*/lib/libclang-[0-9]*.so* \
        /usr/lib*/libclang.so* /usr/local/lib/libclang.so*; do
        [ -e "$library" ] && return
    done
    return 1
}

if ! has cargo; then
    echo "Rust is missing: install it from https://rustup.rs, then run this again." >&2
    exit 1
fi
has c++ && has cmake && has_libclang && python3 -c 'import tomllib, ensurepip' 2>/dev/null && exit 0

if has apt-get; then
    install="apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y g++ cmake libclang-dev python3 python3-venv"
elif has dnf; then
    install="dnf install -y gcc-c++ cmake clang-devel python3"
elif has pacman; then
    install="pacman -S --needed --noconfirm gcc cmake clang python"
elif has apk; then
    install="apk add g++ cmake clang-dev python3"
elif has brew; then
    exec brew install cmake python
else
    echo "Install a C++ compiler, cmake, libclang and Python 3.11 or later, then run this again." >&2
    exit 1
fi

if [ "$(id -u)" = 0 ]; then
    sh -c "$install"
elif has sudo && sudo -n true 2>/dev/null; then
    sudo sh -c "$install"
else
    printf "Build tools are missing. Install them with this command, then run this again:\n\n    sudo sh -c '%s'\n\n" "$install" >&2
    exit 1
fi
