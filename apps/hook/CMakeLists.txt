# The library that `quantize record` and `quantize try` preload into an application. It must load into any program, so it
# needs nothing but the C library, and has no sanitizer.
set(hook_folder ${PROJECT_BINARY_DIR}/libexec/onnxquant)
add_library(onnxquant_hook MODULE c_api.cpp interposing.cpp python_api.cpp tap.cpp)
set_target_properties(onnxquant_hook PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${hook_folder} CXX_VISIBILITY_PRESET hidden
                                                SKIP_BUILD_RPATH ON INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
target_include_directories(onnxquant_hook PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(onnxquant_hook PRIVATE onnxquant_runtime_api onnxquant_xxhash Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(onnxquant_hook PRIVATE -O2 -fno-sanitize=all)
target_link_options(onnxquant_hook PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc LINKER:--gc-sections
                                           LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
configure_file(sitecustomize.py ${hook_folder}/sitecustomize.py COPYONLY)
add_dependencies(quantize onnxquant_hook)

install(TARGETS onnxquant_hook DESTINATION libexec/onnxquant)
install(FILES sitecustomize.py DESTINATION libexec/onnxquant)
