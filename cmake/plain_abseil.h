// Under TSan, Protobuf adds a member to each message, which the libraries that we link were built without.
#pragma once

#include <absl/base/config.h>

#undef ABSL_HAVE_THREAD_SANITIZER
