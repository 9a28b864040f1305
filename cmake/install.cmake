# The program, the shared library, its headers and its CMake package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(bundle_folder ${CMAKE_INSTALL_LIBDIR}/onnxquant)
set(bundle_headers ${CMAKE_INSTALL_INCLUDEDIR}/onnxquant/bundled)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/onnxquant)

# It exports the public functions alone, so that its users need none of its private libraries to link.
add_library(onnxquant_shared SHARED src/commands/library.cpp)
target_link_libraries(onnxquant_shared PRIVATE onnxquant onnxquant_internals)
target_link_options(onnxquant_shared PRIVATE LINKER:--exclude-libs,ALL)
target_compile_features(onnxquant_shared PUBLIC cxx_std_20)
# Each release may lay out Options differently, so programs are compiled for one.
set_target_properties(onnxquant_shared PROPERTIES OUTPUT_NAME onnxquant EXPORT_NAME onnxquant SOVERSION ${PROJECT_VERSION})

if(ONNXQUANT_BUNDLE)
  set_target_properties(quantize onnxquant_shared PROPERTIES
    INSTALL_RPATH $ORIGIN/../${bundle_folder} INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
  set(with_dependencies RUNTIME_DEPENDENCY_SET dependencies)
else()
  set_target_properties(quantize onnxquant_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON INSTALL_RPATH ${runtime_folder})
endif()

install(TARGETS quantize onnxquant_shared EXPORT targets ${with_dependencies}
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/onnxquant TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/licenses/onnxquant)

if(ONNXQUANT_BUNDLE)
  install(CODE "if(POLICY CMP0207)\n  cmake_policy(SET CMP0207 NEW)\nendif()")
  # The libraries that are loaded on demand are no dependencies that CMake could find by itself.
  foreach(library IN ITEMS ${OPENBLAS_LIBRARY} ${DUCKDB_LIBRARY})
    cmake_path(GET library STEM name)
    add_library(onnxquant_${name} SHARED IMPORTED)
    set_target_properties(onnxquant_${name} PROPERTIES IMPORTED_LOCATION ${library})
    install(IMPORTED_RUNTIME_ARTIFACTS onnxquant_${name} ${with_dependencies} DESTINATION ${bundle_folder})
    install(CODE "file(INSTALL ${library} DESTINATION \${CMAKE_INSTALL_PREFIX}/${bundle_folder} FOLLOW_SYMLINK_CHAIN)")
  endforeach()
  file(REAL_PATH ${ONNXQUANT_RUNTIME} runtime_file)
  install(PROGRAMS ${runtime_file} DESTINATION ${bundle_folder} RENAME ${runtime_name})
  # The C library and its loader belong to the machine.
  install(RUNTIME_DEPENDENCY_SET dependencies DESTINATION ${bundle_folder}
          PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|resolv|rt)\\.so")
  get_target_property(headers ONNX::onnx INTERFACE_INCLUDE_DIRECTORIES)
  install(DIRECTORY ${headers}/absl ${headers}/google ${headers}/onnx DESTINATION ${bundle_headers})
  install(FILES ${headers}/utf8_range.h ${headers}/utf8_validity.h DESTINATION ${bundle_headers})
endif()

configure_package_config_file(cmake/package_config.cmake.in onnxquantConfig.cmake
                              INSTALL_DESTINATION ${package_folder} PATH_VARS bundle_folder bundle_headers)
write_basic_package_version_file(onnxquantConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT targets NAMESPACE onnxquant:: FILE onnxquantTargets.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/onnxquantConfig.cmake ${PROJECT_BINARY_DIR}/onnxquantConfigVersion.cmake
        DESTINATION ${package_folder})
