add_executable(quantize main.cpp command_line.cpp commands.cpp console.cpp help.cpp quantize_command.cpp sample_command.cpp)
target_link_libraries(quantize PRIVATE onnxquant onnxquant_internals CLI11::CLI11 spdlog::spdlog)
