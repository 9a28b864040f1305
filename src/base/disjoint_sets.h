#pragma once

#include <cstddef>
#include <vector>

namespace onnxquant {

/// A union-find structure over the numbers that `add` returns. `unite(a, b)` keeps the leader of `a`'s set.
class DisjointSets {
 public:
  std::size_t add() {
    leaders_.push_back(leaders_.size());
    return leaders_.back();
  }
  std::size_t find(std::size_t at) {
    while (leaders_[at] != at) at = leaders_[at] = leaders_[leaders_[at]];
    return at;
  }
  void unite(std::size_t a, std::size_t b) { leaders_[find(b)] = find(a); }

 private:
  std::vector<std::size_t> leaders_;
};

}  // namespace onnxquant
