find_package(Threads REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(onnxruntime CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(libzip CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

# Some packages of ONNX Runtime keep its headers below the folder that their target names.
get_target_property(runtime_folders onnxruntime::onnxruntime INTERFACE_INCLUDE_DIRECTORIES)
find_path(ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h HINTS ${runtime_folders} PATH_SUFFIXES core/session REQUIRED)
target_include_directories(onnxruntime::onnxruntime INTERFACE ${ONNXRUNTIME_HEADERS})

# xxHash is used as a single header, and has no CMake package everywhere.
find_path(XXHASH_HEADERS xxhash.h REQUIRED)
add_library(onnxquant_xxhash INTERFACE IMPORTED)
target_include_directories(onnxquant_xxhash INTERFACE ${XXHASH_HEADERS})
target_compile_definitions(onnxquant_xxhash INTERFACE XXH_INLINE_ALL)
