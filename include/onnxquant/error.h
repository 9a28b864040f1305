#pragma once

#include <stdexcept>
#include <string>

namespace onnxquant {

/// The one exception that the library throws on purpose. `what()` says what is wrong, where, and what to do.
class Error : public std::runtime_error {
 public:
  /// The values are the exit statuses of the `quantize` command.
  enum class Kind {
    failed = 1,       ///< The work could not be done.
    wrong_call = 2,   ///< A usage error: an option is wrong, or a file is missing.
    gate_missed = 3,  ///< The result is less accurate than `Options::min_sqnr` allows.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace onnxquant
