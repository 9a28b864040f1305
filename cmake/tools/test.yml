# The frameworks of the tests and the micro-benchmarks.
name: onnxquant-test
channels:
  - conda-forge
dependencies:
  - gtest
  - gmock
  - benchmark
