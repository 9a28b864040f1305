#pragma once

namespace onnxquant {

/// Calls a function when its scope ends, by a return or by an exception.
template <typename Action>
class Finally {
 public:
  explicit Finally(Action action) : action_(action) {}
  Finally(const Finally&) = delete;
  Finally& operator=(const Finally&) = delete;
  ~Finally() { action_(); }

 private:
  Action action_;
};

}  // namespace onnxquant
