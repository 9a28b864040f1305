cmake_minimum_required(VERSION 3.20)
project(in_memory LANGUAGES CXX)

find_package(onnxquant 0.1 REQUIRED)

add_executable(in_memory in_memory.cpp)
target_link_libraries(in_memory PRIVATE onnxquant::onnxquant)
