file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(quantize ${sources})
target_link_libraries(quantize PRIVATE onnxquant onnxquant_internals CLI11::CLI11 spdlog::spdlog)
