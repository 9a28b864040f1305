#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace onnxquant {

/// Counts finite floats by their top 16 bits: 128 bins for each power of two, so each is under 0.8% wide.
/// The bins are fixed in advance, so histograms merge exactly and in any order. Exact zeros are counted apart.
class Histogram {
 public:
  static constexpr std::size_t page_bins = 128;
  /// A page holds the bins of one sign and exponent.
  using Page = std::array<std::uint64_t, page_bins>;
  /// Maps a float's top 9 bits to its page. Empty pages are not stored.
  using Pages = std::map<std::uint32_t, Page>;

  /// A bin counts the magnitudes from `low` up to `high`.
  struct Bin {
    double low = 0;
    double high = 0;
    double count = 0;
  };
  enum class Side { negative, positive, both };

  Histogram() = default;
  /// Fails if a page number does not belong to any finite float.
  Histogram(Pages pages, std::uint64_t zeros);

  void add(std::span<const float> values);
  void merge(const Histogram& other);

  /// Returns the non-empty bins by rising magnitude, with their edges capped at `largest`. Zeros are left out.
  [[nodiscard]] std::vector<Bin> magnitudes(Side side, double largest) const;

  [[nodiscard]] const Pages& pages() const { return pages_; }
  [[nodiscard]] std::uint64_t zeros() const { return zeros_; }
  [[nodiscard]] std::uint64_t total() const;

  bool operator==(const Histogram&) const = default;

 private:
  void add_many(std::span<const float> values);

  Pages pages_;
  std::uint64_t zeros_ = 0;
};

}  // namespace onnxquant
