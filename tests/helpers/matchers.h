#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "onnxquant/error.h"

namespace onnxquant {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Eq;
using testing::Ge;
using testing::Gt;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Le;
using testing::Lt;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;
using testing::UnorderedElementsAre;

/// Returns the exit status and the message of the Error that `work` throws, as in `2: message`, or else `no error`.
template <typename Work>
std::string error_of(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return std::to_string(static_cast<int>(error.kind())) + ": " + error.what();
  }
  return "no error";
}

inline auto fails_with(const std::string& part) { return AllOf(StartsWith("1: "), HasSubstr(part)); }
inline auto rejects_with(const std::string& part) { return AllOf(StartsWith("2: "), HasSubstr(part)); }

}  // namespace onnxquant
