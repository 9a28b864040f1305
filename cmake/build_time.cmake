# What keeps the build short.

# Compiles the sources of each folder as one file, so that the headers and templates that they share are compiled once.
# That takes a fraction of the time, but the file-local names within a folder must differ.
option(ONNXQUANT_UNITY "Compile each folder as one file" ON)

function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ONNXQUANT_UNITY} UNITY_BUILD_MODE GROUP)
  # GCC takes each source of such a file for a header, in which a file-local type would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  # GCC spends a sixth of its time on collecting its own garbage, unless it may use some more memory.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=786432>)
  get_target_property(files ${target} SOURCES)
  foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(REPLACE / _ group ${folder})
    set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# The headers that nearly every folder includes, and the further ones that are given.
function(precompile_common_headers target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <chrono> <cmath> <filesystem> <functional> <list> <map> <memory> <mutex> <numeric> <optional> <random>
    <ranges> <set> <span> <variant> <ankerl/unordered_dense.h> <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp> ${ARGN})
endfunction()

# Under a sanitizer nothing is optimized, since that makes compiling slow.
function(optimize_lightly target)
  set(level -O1)
  if(ONNXQUANT_SANITIZE)
    set(level -O0)
  endif()
  target_compile_options(${target} PRIVATE $<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU,Clang>>:${level}>)
endfunction()
