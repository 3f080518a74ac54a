#!/usr/bin/env bash
# Uses nd from outside the checkout in each way that docs/installing.md describes.
# build/release must be built.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  echo "check-package: $*" >&2
  exit 1
}

# quietly COMMAND... shows the output only if the command fails.
quietly() {
  "$@" >"$work/log" 2>&1 || fail "$* failed:"$'\n'"$(tail -n 40 "$work/log")"
}

# build SOURCE FOLDER [CMAKE FLAG...]
build() {
  quietly cmake -S "$work/$1" -B "$work/$2" -G 'Unix Makefiles' "${@:3}"
  quietly cmake --build "$work/$2" -j "$(nproc)"
}

# run_tour DESCRIPTION PROGRAM
run_tour() {
  quietly "$2"
  grep -qx 'tour ok' "$work/log" || fail "$1: the tour did not finish"
  echo "ok: $1"
}

# check_installed KIND BUILD_FOLDER installs, moves the tree, and builds against it.
check_installed() {
  local prefix=$work/$1 flags
  quietly cmake --install "$2" --prefix "$work/before-moving"
  mv "$work/before-moving" "$prefix"
  ! grep -rIlF -e "$checkout/" -e "$work/" "$prefix" || fail "these files name a path of the build"

  build consumer "$1-cmake" -DCMAKE_PREFIX_PATH="$prefix"
  run_tour "find_package, $1" "$work/$1-cmake/tour"

  local libraries
  libraries=$(dirname "$(find "$prefix" -name pkgconfig)")
  flags=$(PKG_CONFIG_PATH=$libraries/pkgconfig:${PKG_CONFIG_PATH:-} pkg-config --cflags --libs nd-nn nd-updaters)
  # shellcheck disable=SC2086
  quietly "${CXX:-c++}" -std=c++20 "$work/consumer/tour.cpp" $flags -Wl,-rpath,"$libraries" -o "$work/tour"
  run_tour "pkg-config, $1" "$work/tour"
}

check_programs() {
  local program
  for program in "$work"/shared/bin/*; do
    ldd "$program" | grep -F libnd.so | grep -F "$work/shared/" >/dev/null ||
      fail "$program does not find its own libraries"
  done
  quietly "$work/shared/bin/nd-validate" --filter copies
  echo "ok: installed programs"
}

check_plugins() {
  build plugins/c c-plugin -DCMAKE_PREFIX_PATH="$work/shared"
  build plugins/cpp cpp-plugin -DCMAKE_PREFIX_PATH="$work/shared"
  quietly "$work/shared-cmake/tour" "$work"/{c,cpp}-plugin/*.so
  [[ $(grep -c '^plugin' "$work/log") == 2 ]] || fail "the plugins did not load"
  echo "ok: updater plugins"
}

check_fetch_content() {
  # A repository of the working tree, so that changes count before they are committed.
  git init -q -b main "$work/repository"
  git -C "$work/repository" --work-tree="$checkout" add -A
  git -C "$work/repository" -c user.name=nd -c user.email=nd@localhost -c commit.gpgsign=false \
    commit -q -m Snapshot

  local package flags=(-DCMAKE_BUILD_TYPE=Release -DND_WERROR="${CI:-}" -DND_SHARED=OFF -DND_INSTALL=ON)
  for package in GTest benchmark CLI11 tomlplusplus Eigen3; do
    flags+=("-DCMAKE_DISABLE_FIND_PACKAGE_$package=ON")
  done
  if command -v ccache >/dev/null; then flags+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  CCACHE_BASEDIR=$work build consumer fetched -DND_URL="file://$work/repository" "${flags[@]}"
  run_tour "FetchContent" "$work/fetched/tour"

  ! grep -E '^CXX_(FLAGS|DEFINES) = (.* )?-(W|f|m|D[^N]|DN[^D]|DND_)' \
    "$work/fetched/CMakeFiles/tour.dir/flags.make" || fail "these flags leak into a user's target"
  [[ ! -e $work/fetched/nd/build/tests ]] || fail "FetchContent builds nd's tests"
}

cp -r tests/package "$work/consumer"
cp examples/tour.cpp "$work/consumer"
cp -r examples/plugins "$work/plugins"

check_installed shared build/release
check_programs
check_plugins
check_fetch_content
check_installed static "$work/fetched"
