#pragma once

#include "base/os/hook_protocol.h"
#include "base/os/process.h"
#include "base/os/scratch_file.h"

namespace onnxquant {

/// Where the program meets the hook in an application that it starts; see base/os/hook_protocol.h.
class HookSite {
 public:
  /// How the runs of each model are sampled. With no samples, nothing is recorded.
  struct Sampling {
    std::uint64_t samples = 0;
    std::uint64_t most_bytes = 0;
    std::uint64_t seed = 0;
  };

  /// A model that the application has loaded.
  struct Seen {
    std::uint64_t identity = 0;
    std::filesystem::path path;  ///< It is empty if the model came from memory.
    std::uint64_t runs = 0;
    bool is_replaced = false;
    std::string obstacle;  ///< It says why the model, or some of its runs, could not be recorded or replaced.

    [[nodiscard]] std::string name() const;
  };

  explicit HookSite(Sampling sampling);

  /// Lets the application load `result` in the place of the model with this identity.
  void replace(std::uint64_t identity, const std::filesystem::path& result) const;

  /// Returns the variables that bring the hook into a program and its children.
  [[nodiscard]] Variables variables() const;

  [[nodiscard]] std::vector<Seen> models() const;
  /// Returns a sentence for each thing that has kept the hook from seeing all.
  [[nodiscard]] std::vector<std::string> troubles() const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  [[nodiscard]] std::filesystem::path file_of(std::uint64_t identity, std::string_view ending) const;

 private:
  ScratchFolder folder_;
  ScratchFile memory_{ScratchFile::Content::kept};
  std::shared_ptr<hook::Board> board_;
};

/// Says which applications the hook cannot enter.
inline constexpr std::string_view unseen_applications =
    "It cannot see into a program that has ONNX Runtime linked in statically, that runs in a container or as another "
    "user, or that clears its environment, as python -I and -E do.";

}  // namespace onnxquant
