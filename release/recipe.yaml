# rattler-build build --recipe release/recipe.yaml --channel conda-forge --output-dir FOLDER
package:
  name: onnxquant
  version: 0.1.0

source:
  path: ..

build:
  number: 0
  skip: not linux
  script:
    - cmake -S . -B out -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_PREFIX_PATH="$PREFIX"
    - cmake --build out --parallel "$CPU_COUNT"
    - cmake --install out --strip

requirements:
  build:
    - gxx_linux-64 15.*
    - sysroot_linux-64 2.34.*
    - cmake
    - ninja
  host:
    - libonnx 1.22.*
    - onnxruntime-cpp 1.24.2.* *cpu
    - libprotobuf
    - libabseil
    - cli11
    - nlohmann_json
    - spdlog >=1.15
    - eigen
    - openblas * pthreads*
    - libduckdb 1.5.*
    - reproc-cpp >=14.2.8.post0
    - simdutf
    - libhwy
    - libzip
    - xxhash
    - unordered_dense
    - mimalloc 3.*
    - libjpeg-turbo
    - libpng
    - libwebp-base
    - plutovg
    - font-ttf-dejavu-sans-mono
    - libutf8proc
    - oniguruma >=6.9.10
    - libsndfile
    - mpg123
    - soxr
    - yaml-cpp
    - libcurl
    - openssl
    - zlib
  run:
    - ${{ pin_compatible("libonnx", upper_bound="x.x") }}
    - onnxruntime-cpp 1.24.2.* *cpu
    - libopenblas
    - libduckdb >=1.5

tests:
  - script:
      - quantize -m data/shapes.onnx --data data/shapes.npz --min-sqnr 25
      - cmake -S examples/in_memory -B out -G Ninja -DCMAKE_PREFIX_PATH="$PREFIX"
      - cmake --build out
      - out/in_memory
    files:
      source:
        - data/shapes.*
        - examples/
    requirements:
      run:
        - gxx_linux-64 15.*
        - cmake
        - ninja
        - zlib

about:
  summary: Makes a float ONNX model small and fast, and checks the result
  license: MIT
  license_file: LICENSE
