# Everything that building and testing nd needs, without root. See docs/installing.md.
name: nd
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc
  - gxx
  - cmake
  - ninja
  - pkg-config
  - ccache
  # The libraries
  - libhwy
  - sleef
  - fmt
  - zlib
  - libzip
  - nlohmann_json
  - libopenblas=*=*openmp*
  - liblapacke
  - onednn
  # Programs, tests and benchmarks
  - cli11
  - tomlplusplus
  - libutf8proc
  - gtest
  - benchmark
  - dlpack
  - eigen
