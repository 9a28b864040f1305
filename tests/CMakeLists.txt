find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set(helpers ${sources})
list(FILTER sources INCLUDE REGEX "_test\\.cpp$")
list(FILTER helpers EXCLUDE REGEX "(_test|[/_]main|_file_system)\\.cpp$")

add_library(plain_file_system MODULE helpers/plain_file_system.cpp)
add_library(killing_file_system MODULE helpers/killing_file_system.cpp)
target_link_libraries(killing_file_system PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(plain_file_system killing_file_system PROPERTIES CXX_VISIBILITY_PRESET default)

add_library(onnxquant_helpers STATIC ${helpers})
target_include_directories(onnxquant_helpers PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(onnxquant_helpers PUBLIC onnxquant onnxquant_internals libzip::zip GTest::gmock)
target_compile_definitions(onnxquant_helpers PRIVATE
  ONNXQUANT_ROOT="${PROJECT_SOURCE_DIR}" ONNXQUANT_PROGRAM="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/quantize")
compile_by_folder(onnxquant_helpers)
# Optimizing the tests would double the build, and the time is spent in the library.
target_compile_options(onnxquant_helpers PUBLIC $<$<CXX_COMPILER_ID:GNU,Clang>:-O0>)
if(ONNXQUANT_SANITIZE)
  target_compile_definitions(onnxquant_helpers PUBLIC ONNXQUANT_SANITIZED)
endif()

add_executable(onnxquant_tests ${sources})
target_link_libraries(onnxquant_tests PRIVATE onnxquant_helpers GTest::gtest_main)
compile_by_folder(onnxquant_tests)
precompile_common_headers(onnxquant_tests <gmock/gmock.h>)

add_executable(onnxquant_fuzz EXCLUDE_FROM_ALL fuzz/main.cpp)
target_link_libraries(onnxquant_fuzz PRIVATE onnxquant_helpers)
target_link_options(onnxquant_fuzz PRIVATE -fsanitize=fuzzer)

# Two applications for `record` and `try`. One opens ONNX Runtime and the other links it. Like a user's, they have no
# sanitizer, whose own library would have to come before the hook.
add_executable(test_application helpers/application_main.cpp)
target_compile_definitions(test_application PRIVATE RUNTIME_FILE="${ONNXQUANT_RUNTIME}")
target_link_libraries(test_application PRIVATE onnxquant_runtime_api Threads::Threads ${CMAKE_DL_LIBS})
add_executable(example_application ${PROJECT_SOURCE_DIR}/examples/application/application.cpp)
target_include_directories(example_application SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})
target_link_libraries(example_application PRIVATE onnxruntime::onnxruntime)
foreach(application test_application example_application)
  target_compile_options(${application} PRIVATE -O1 -fno-sanitize=all)
  target_link_options(${application} PRIVATE -fno-sanitize=all)
  string(TOUPPER ${application} macro)
  target_compile_definitions(onnxquant_tests PRIVATE ${macro}="$<TARGET_FILE:${application}>")
  add_dependencies(onnxquant_tests ${application})
endforeach()

target_compile_definitions(onnxquant_tests PRIVATE PLAIN_FILE_SYSTEM="$<TARGET_FILE:plain_file_system>"
                                                   KILLING_FILE_SYSTEM="$<TARGET_FILE:killing_file_system>")
add_dependencies(onnxquant_tests quantize plain_file_system killing_file_system)
# Only so that lint knows its flags. tests/packages builds it against the installed project.
add_executable(in_memory EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/in_memory/in_memory.cpp)
target_link_libraries(in_memory PRIVATE onnxquant::onnxquant)

gtest_discover_tests(onnxquant_tests DISCOVERY_MODE PRE_TEST)
