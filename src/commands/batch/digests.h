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

/// Hashes the contents of the files that jobs read. Data that several jobs share is hashed once. It is thread-safe.
class InputDigests {
 public:
  struct Inputs {
    /// It covers the program, the options, the model with its sidecars, and the data, but none of their paths.
    std::string hash;
    std::uint64_t model_bytes = 0;
    std::uint64_t data_bytes = 0;
    std::vector<std::filesystem::path> sidecars;
  };

  /// Hashes one job's inputs, and downloads its model if that is on the Hub. Fails if an input is missing.
  Inputs of(Arguments arguments, Log& log);

 private:
  Digest shared(const std::filesystem::path& path);

  std::mutex mutex_;
  std::map<std::filesystem::path, std::shared_future<Digest>> known_;
};

/// Hashes the files that a job has written, including the sidecar. Fails if one of them is missing.
std::string digest_of_outputs(const Arguments& arguments);

}  // namespace onnxquant
