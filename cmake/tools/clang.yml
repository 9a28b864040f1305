# Clang, for the sanitizers, the fuzzers, clang-tidy and clang-format.
name: onnxquant-clang
channels:
  - conda-forge
dependencies:
  - clang=22
  - clang-format=22
  - clang-tools=22
