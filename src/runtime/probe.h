#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "runtime/session.h"

namespace onnxquant {

/// A session in which each run has an observer of its own, so that samples can be told apart side by side.
class Probe {
 public:
  /// `options.observer` is not used.
  Probe(const Model& model, SessionOptions options);

  [[nodiscard]] std::vector<Tensor> run(const Feed& feed, const Observer& observer) const;

  /// Also copies each observed tensor. One that is computed several times has its values one after the other.
  std::vector<Tensor> record(const Feed& feed, std::vector<std::vector<float>>& recorded) const;

 private:
  SessionOptions routed(SessionOptions options);

  std::size_t observed_count_;
  mutable std::mutex mutex_;
  mutable std::map<std::thread::id, const Observer*> observers_;
  Session session_;
};

}  // namespace onnxquant
