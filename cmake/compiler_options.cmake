if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  # Designated initializers leave out the fields that keep their defaults.
  add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-sign-conversion
                      -Wno-missing-field-initializers)
  # Scales must not depend on whether the compiler fuses a multiplication and an addition.
  add_compile_options(-ffp-contract=off)
  # Protobuf names some sixty Abseil libraries, and each one that is loaded adds to the start-up time.
  add_link_options($<$<PLATFORM_ID:Linux>:LINKER:--as-needed>)
endif()

if(ONNXQUANT_SANITIZE)
  add_compile_options(-fsanitize=${ONNXQUANT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -gline-tables-only)
  add_link_options(-fsanitize=${ONNXQUANT_SANITIZE})
  # The libraries were built by GCC without sanitizers, and their templates must keep their names and layouts.
  add_compile_options(-fclang-abi-compat=17)
  add_compile_definitions(NDEBUG NDEBUG_SANITIZER _GLIBCXX_ASSERTIONS)
  if(ONNXQUANT_SANITIZE MATCHES thread)
    add_compile_options("SHELL:-include ${CMAKE_CURRENT_LIST_DIR}/plain_abseil.h")
  endif()
endif()
