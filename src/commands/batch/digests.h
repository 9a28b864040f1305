#pragma once

#include <future>
#include <mutex>

#include "commands/options/arguments.h"

namespace onnxquant {

struct Digest {
  std::string hash;
  std::uint64_t bytes = 0;
  std::vector<std::filesystem::path> sidecars;
};

/// Of the contents of what a job reads, and where several jobs read one thing, only once. For several threads.
class InputDigests {
 public:
  struct Inputs {
    /// Covers the program, the options, the model with its sidecars, and the data, but none of their paths.
    std::string hash;
    std::uint64_t model_bytes = 0;
    std::uint64_t data_bytes = 0;
    std::vector<std::filesystem::path> sidecars;
  };

  /// Downloads a model that is on the Hub. Fails where an input is missing.
  Inputs of(const Arguments& arguments, Log& log);

 private:
  Digest shared(const std::filesystem::path& path);

  std::mutex mutex_;
  std::map<std::filesystem::path, std::shared_future<Digest>> known_;
};

/// Of what the job has written, sidecar included. Fails where some of that is missing.
std::string digest_of_outputs(const Arguments& arguments);

}  // namespace onnxquant
