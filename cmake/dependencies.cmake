find_package(Threads REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(onnxruntime CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(libzip CONFIG REQUIRED)
find_package(mimalloc CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(reproc++ CONFIG REQUIRED)
find_package(simdutf CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(unordered_dense CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

find_package(CURL 7.87 MODULE REQUIRED)
find_package(JPEG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)

# For libraries that have no CMake package everywhere.
function(find_plain_library name header)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  find_path(${name}_HEADERS ${header} REQUIRED)
  add_library(onnxquant_${name} UNKNOWN IMPORTED)
  set_target_properties(onnxquant_${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY}
                                                     INTERFACE_INCLUDE_DIRECTORIES ${${name}_HEADERS})
endfunction()
find_plain_library(mpg123 mpg123.h)
find_plain_library(onig oniguruma.h)
find_plain_library(plutovg plutovg/plutovg.h)
find_plain_library(sndfile sndfile.h)
find_plain_library(soxr soxr.h)
find_plain_library(utf8proc utf8proc.h)
find_plain_library(webp webp/decode.h)
find_plain_library(webpdemux webp/demux.h)

# These two are large, so they are not linked, but loaded by the first run that needs them.
find_library(OPENBLAS_LIBRARY libopenblas.so.0 REQUIRED)
find_path(CBLAS_HEADERS cblas.h PATH_SUFFIXES openblas REQUIRED)
find_library(DUCKDB_LIBRARY duckdb REQUIRED)

# It is compiled in, so that charts have labels on a machine without fonts.
find_file(ONNXQUANT_FONT DejaVuSans.ttf PATHS ${CMAKE_PREFIX_PATH} /usr/share
          PATH_SUFFIXES fonts fonts/truetype/dejavu fonts/dejavu-sans-fonts fonts/TTF REQUIRED)

# ONNX Runtime is opened when a model first runs, so only its headers are needed to build. Some packages keep those
# below the folder that their target names.
get_target_property(runtime_folders onnxruntime::onnxruntime INTERFACE_INCLUDE_DIRECTORIES)
find_path(ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h HINTS ${runtime_folders} PATH_SUFFIXES core/session REQUIRED)
get_target_property(packaged_runtime onnxruntime::onnxruntime LOCATION)
set(ONNXQUANT_RUNTIME ${packaged_runtime} CACHE FILEPATH "The ONNX Runtime library that is used without --runtime")
cmake_path(GET ONNXQUANT_RUNTIME FILENAME runtime_name)
cmake_path(GET ONNXQUANT_RUNTIME PARENT_PATH runtime_folder)
list(APPEND CMAKE_BUILD_RPATH ${runtime_folder})
add_library(onnxquant_runtime_api INTERFACE IMPORTED)
target_include_directories(onnxquant_runtime_api INTERFACE ${runtime_folders} ${ONNXRUNTIME_HEADERS})
target_compile_definitions(onnxquant_runtime_api INTERFACE ORT_API_MANUAL_INIT ONNXQUANT_RUNTIME="${runtime_name}")

# xxHash is used as a single header, and has no CMake package everywhere.
find_path(XXHASH_HEADERS xxhash.h REQUIRED)
add_library(onnxquant_xxhash INTERFACE IMPORTED)
target_include_directories(onnxquant_xxhash INTERFACE ${XXHASH_HEADERS})
target_compile_definitions(onnxquant_xxhash INTERFACE XXH_INLINE_ALL)
