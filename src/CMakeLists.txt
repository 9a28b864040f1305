file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxquant STATIC ${sources})
add_library(onnxquant::onnxquant ALIAS onnxquant)

set_target_properties(onnxquant PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(onnxquant PUBLIC cxx_std_20)
target_include_directories(onnxquant PUBLIC ${PROJECT_SOURCE_DIR}/include)
set_source_files_properties(pipeline/report.cpp PROPERTIES COMPILE_DEFINITIONS ONNXQUANT_VERSION="${PROJECT_VERSION}")

set_source_files_properties(charts/canvas.cpp PROPERTIES COMPILE_DEFINITIONS ONNXQUANT_FONT="${ONNXQUANT_FONT}")

# The program, the tests and the benchmarks see the internal headers too.
add_library(onnxquant_internals INTERFACE)
target_include_directories(onnxquant_internals INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(onnxquant_internals INTERFACE fmt::fmt nlohmann_json::nlohmann_json unordered_dense::unordered_dense)

target_link_libraries(onnxquant
  PUBLIC ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf
  PRIVATE onnxquant_internals onnxquant_xxhash onnxruntime::onnxruntime Eigen3::Eigen hwy::hwy libzip::zip
          Threads::Threads CURL::libcurl OpenSSL::Crypto JPEG::JPEG PNG::PNG ZLIB::ZLIB onnxquant_webp onnxquant_webpdemux
          onnxquant_utf8proc onnxquant_pcre2-8 onnxquant_plutovg)
