file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/allocator\\.cpp$")
add_executable(quantize ${sources})
target_link_libraries(quantize PRIVATE onnxquant onnxquant_internals CLI11::CLI11 spdlog::spdlog)
compile_by_folder(quantize)
optimize_lightly(quantize)

# A sanitizer must see each allocation.
if(NOT ONNXQUANT_SANITIZE)
  target_sources(quantize PRIVATE allocator.cpp)
  target_link_libraries(quantize PRIVATE mimalloc)
endif()
