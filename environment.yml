# Everything that builds and tests kverify on a system other than Debian 12. scripts/run installs it.
name: kverify
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=15 # nvcc 13 rejects 16
  - cmake
  - ninja
  - antlr=4.13.1
  - antlr-cpp-runtime=4.13.1
  - catch2
  - cli11
  - fmt=10 # later versions drop fmt::format from core.h
  - gmp
  - libboost-devel
  - libz3=5.1
  - jsonschema
  - nettle=3
  - nlohmann_json
  - numpy
  - pytest
  - clang-22 # reads CUDA
  - llvmdev=22 # reads CUDA
