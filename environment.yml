# The compiler and the libraries that the program needs. `./dev` installs them into build/env.
# The tools of the tests, the linters and the packages have files of their own, in cmake/tools.
name: onnxquant
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=15
  - cmake
  - ninja
  - ccache
  - mold
  - libonnx=1.22
  - onnxruntime-cpp=1.24.2=*cpu  # for its headers; cmake/runtime.txt names the library that is run
  - libprotobuf
  - cli11
  - nlohmann_json
  - spdlog
  - eigen
  - openblas=*=pthreads*
  - libduckdb=1.5
  - reproc-cpp>=14.2.8.post0
  - simdutf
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
  - oniguruma>=6.9.10
  - libsndfile
  - mpg123
  - soxr
  - yaml-cpp
  - libcurl
  - openssl
  - zlib
