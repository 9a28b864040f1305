file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

# The program, the tests and the benchmarks see the internal headers too.
add_library(onnxquant_internals INTERFACE)
target_include_directories(onnxquant_internals INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(onnxquant_internals INTERFACE fmt::fmt nlohmann_json::nlohmann_json unordered_dense::unordered_dense)

set(public_libraries ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
set(private_libraries onnxquant_internals onnxquant_xxhash onnxquant_runtime_api Eigen3::Eigen hwy::hwy libzip::zip
    Threads::Threads CURL::libcurl OpenSSL::Crypto JPEG::JPEG PNG::PNG ZLIB::ZLIB onnxquant_webp onnxquant_webpdemux
    onnxquant_utf8proc onnxquant_onig onnxquant_plutovg onnxquant_sndfile onnxquant_soxr reproc++
    onnxquant_mpg123 simdutf::simdutf yaml-cpp::yaml-cpp ${CMAKE_DL_LIBS})

function(add_part name)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(${name} PRIVATE ${public_libraries} ${private_libraries})
  target_include_directories(${name} SYSTEM PRIVATE ${CBLAS_HEADERS})
  target_compile_definitions(${name} PRIVATE ONNXQUANT_VERSION="${PROJECT_VERSION}" ONNXQUANT_FONT="${ONNXQUANT_FONT}")
  compile_by_folder(${name})
  precompile_common_headers(${name})
endfunction()

# These folders have the loops over weights, activations, pixels and nodes. The others spend their time in those loops or
# in ONNX Runtime, and optimizing them fully would only lengthen the build.
set(busy_folders "/src/(model|data/(audio|images|tensors)|runtime/statistics|quant/(formats|ranges|algorithms|blocks)|evaluation/metrics)/")
set(busy_sources ${sources})
list(FILTER busy_sources INCLUDE REGEX ${busy_folders})
list(FILTER sources EXCLUDE REGEX ${busy_folders})
add_part(onnxquant_busy ${busy_sources})
add_part(onnxquant_rest ${sources})
optimize_lightly(onnxquant_rest)
# Highway includes the first of these once for each instruction set, and the shared library has the second by itself.
set_source_files_properties(runtime/statistics/kernels.cpp commands/library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(onnxquant STATIC $<TARGET_OBJECTS:onnxquant_busy> $<TARGET_OBJECTS:onnxquant_rest>)
add_library(onnxquant::onnxquant ALIAS onnxquant)
target_compile_features(onnxquant PUBLIC cxx_std_20)
target_include_directories(onnxquant PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(onnxquant PUBLIC ${public_libraries} PRIVATE ${private_libraries})
