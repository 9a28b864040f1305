if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  # Designated initializers leave out the fields that keep their defaults.
  add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-sign-conversion
                      -Wno-missing-field-initializers)
  # Scales must not depend on whether the compiler fuses a multiplication and an addition.
  add_compile_options(-ffp-contract=off)
  # Protobuf names some sixty Abseil libraries, and each one that is loaded adds to the start-up time.
  add_link_options($<$<PLATFORM_ID:Linux>:LINKER:--as-needed>)
endif()
