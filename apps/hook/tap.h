#pragma once

#include <pthread.h>

#include <memory>

#include "base/os/hook_protocol.h"

namespace onnxquant::hook {

/// A tensor that the application feeds. sitecustomize.py declares the same layout.
struct InputView {
  const char* name;
  std::uint64_t element_type;
  std::uint64_t rank;
  const std::int64_t* shape;
  const void* values;
};

/// Returns the board, or null if the program is not there to read it.
Board* board() noexcept;

/// Follows one session of an application. Nothing here throws or prints, and a failure only loses samples.
class Tap {
 public:
  /// The model is at `path`, or if that is null, in `bytes`. Returns null if there is nothing to do for it.
  static std::unique_ptr<Tap> open(const char* path, std::string_view bytes, bool saves_optimized) noexcept;

  /// Returns the file that is to be loaded in the model's place, or null.
  [[nodiscard]] const char* replacement() const { return replacement_.empty() ? nullptr : replacement_.c_str(); }
  /// Counts the session once it has loaded. Returns whether its runs are to be offered.
  bool start() noexcept;

  /// Counts a run whose inputs have these sizes, and returns whether it is wanted. If so, the same thread then calls
  /// `keep` or `refuse` before the run, and `take_back` if the run fails.
  bool offer(std::span<const std::int64_t> sizes) noexcept;
  void keep(std::span<const InputView> inputs) noexcept;
  void refuse(Obstacle obstacle) noexcept { entry_->obstacle = obstacle; }
  void take_back() noexcept;

 private:
  void note_source(const char* path, std::string_view bytes) const;
  bool continues_steps(std::uint64_t number, std::uint64_t bytes, std::size_t inputs);

  ModelEntry* entry_ = nullptr;
  std::string stem_;  // The start of the paths of this model's files.
  std::string replacement_;
  bool is_recorded_ = false;

  // The unbroken row of runs that is being written. Only the thread that has begun it touches the other fields.
  std::atomic<pthread_t> stepping_thread_{};
  pid_t stepping_process_ = 0;
  std::uint64_t first_step_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t steps_bytes_ = 0;
};

}  // namespace onnxquant::hook
