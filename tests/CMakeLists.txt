find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnxquant_tests ${sources})
target_include_directories(onnxquant_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(onnxquant_tests PRIVATE onnxquant onnxquant_internals libzip::zip GTest::gmock GTest::gtest_main)
# Optimizing the tests would double the build, and the time is spent in the library.
target_compile_options(onnxquant_tests PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-O0>)
set_source_files_properties(helpers/files.cpp PROPERTIES
  COMPILE_DEFINITIONS "ONNXQUANT_ROOT=\"${PROJECT_SOURCE_DIR}\";ONNXQUANT_PROGRAM=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/quantize\"")
add_dependencies(onnxquant_tests quantize)
# Only so that lint knows its flags. tests/packages builds it against the installed project.
add_executable(in_memory EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/in_memory/in_memory.cpp)
target_link_libraries(in_memory PRIVATE onnxquant::onnxquant)

gtest_discover_tests(onnxquant_tests DISCOVERY_MODE PRE_TEST)
