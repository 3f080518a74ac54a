# The Debian and Ubuntu packages that each ./dev command needs, and their installation.

build_packages=(
  g++ cmake ninja-build pkg-config ccache
  libhwy-dev libsleef-dev libfmt-dev librandom123-dev zlib1g-dev libzip-dev nlohmann-json3-dev
  libdlpack-dev libopenblas0-openmp liblapacke-dev libdnnl-dev
  libgtest-dev libbenchmark-dev libcli11-dev libtomlplusplus-dev libutf8proc-dev
)
deb_packages=(dpkg-dev file)
docs_packages=(doxygen python3)
data_packages=(dataset-fashion-mnist)
test_packages=(libblis4-openmp libblas3 liblapack3 libeigen3-dev python3 libopenmpi-dev openmpi-bin)

# Formatting differs between releases of clang-format, so one release is preferred.
llvm=${ND_LLVM_VERSION:-16}
clang_packages=("clang-$llvm" "libomp-$llvm-dev")
lint_packages=("${clang_packages[@]}" "clang-format-$llvm" "clang-tidy-$llvm" git mypy)

sanitizer_packages=("${clang_packages[@]}" "libclang-rt-$llvm-dev")
aarch64_packages=(
  g++-aarch64-linux-gnu qemu-user
  {libhwy-dev,libsleef-dev,libfmt-dev,zlib1g-dev,libzip-dev,libopenblas0-openmp,liblapacke}:arm64
)

# need PACKAGE... installs those that are missing. Elsewhere than Debian, CMake names what it lacks.
need() {
  command -v dpkg-query >/dev/null || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing: ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  [[ ${missing[*]} != *:arm64* ]] || "${as_root[@]}" dpkg --add-architecture arm64
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# need_ruff takes ruff from conda-forge unless it is on the PATH. Debian 12 does not have it.
need_ruff() {
  PATH=$PATH:$PWD/build/tools/bin
  command -v ruff >/dev/null && return 0
  command -v micromamba >/dev/null || { echo "Install ruff, or micromamba to fetch it." >&2 && exit 1; }
  echo "Installing: ruff, into build/tools"
  micromamba create -y -q -p "$PWD/build/tools" -c conda-forge ruff
}
