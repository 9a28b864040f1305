cmake_minimum_required(VERSION 3.20)
project(application LANGUAGES CXX)

find_package(onnxruntime CONFIG REQUIRED)
get_target_property(folders onnxruntime::onnxruntime INTERFACE_INCLUDE_DIRECTORIES)
find_path(ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h HINTS ${folders} PATH_SUFFIXES core/session REQUIRED)

add_executable(application application.cpp)
target_compile_features(application PRIVATE cxx_std_20)
target_include_directories(application SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})
target_link_libraries(application PRIVATE onnxruntime::onnxruntime)
