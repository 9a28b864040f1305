# Everything that the build, the tests and the linters need. `./dev` installs it.
name: onnxquant
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=15
  - cmake
  - ninja
  - ccache
  - libonnx=1.22
  - onnxruntime-cpp=1.24.2=*cpu
  - libprotobuf
  - cli11
  - nlohmann_json
  - spdlog
  - eigen
  - libhwy
  - libzip
  - xxhash
  - unordered_dense
  - mimalloc=3
  - libjpeg-turbo
  - libpng
  - libwebp-base
  - plutovg
  - font-ttf-dejavu-sans-mono  # DejaVu Sans, for the labels of charts
  - libutf8proc
  - pcre2
  - libcurl
  - openssl
  - zlib
  - gtest
  - gmock
  - benchmark
  - clang=22  # for sanitizers and fuzzing, and the built-in headers that clang-tidy needs
  - clang-format=22
  - clang-tools=22
  - ruff
  - mypy
  - hatchling  # builds the wheel
