#!/usr/bin/env bash
# scripts/fuzz.sh [SECONDS [FORMAT...]] fuzzes the file readers. build/release must hold libnd.
# The corpus, and any input that fails, stay in build/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh
seconds=${1:-20}
formats=("${@:2}")
((${#formats[@]})) || formats=(npy idx npz safetensors csv)

CXX=clang++-$llvm cmake -S tests/fuzz -B build/fuzz -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache >/dev/null
cmake --build build/fuzz -j "$(nproc)"
cd build/fuzz
./fuzz-seeds
for format in "${formats[@]}"; do
  target=fuzz-binary
  [[ $format != csv ]] || target=fuzz-csv
  # A file of 1 KiB can inflate to 1 MiB, so a larger allocation has trusted a header.
  ND_NUM_THREADS=1 "./$target" "$format" -max_total_time="$seconds" -max_len=1024 -malloc_limit_mb=16 \
    2>"$format.log" || {
    tail -n 60 "$format.log" >&2
    exit 1
  }
  echo "$format: $(tail -n 1 "$format.log")"
done
