#include "runtime/statistics/histogram.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "base/error.h"
#include "runtime/statistics/kernels.h"

namespace onnxquant {
namespace {

constexpr std::uint32_t sign_page = 256;
constexpr std::uint32_t page_count = 2 * sign_page;

bool is_finite_page(std::uint32_t page) { return page < page_count && page % sign_page != sign_page - 1; }

void add_to(Histogram::Page& page, const auto& counts) {
  std::transform(page.begin(), page.end(), counts.begin(), page.begin(), std::plus{});
}

}  // namespace

Histogram::Histogram(Pages pages, std::uint64_t zeros) : pages_(std::move(pages)), zeros_(zeros) {
  for (const auto& [number, page] : pages_) {
    if (!is_finite_page(number)) fail("a histogram has the page {}, which no finite number has.", number);
  }
}

void Histogram::add(std::span<const float> values) {
  // For fewer values than this, scanning all counters in `add_many` costs more than it saves.
  constexpr std::size_t many = 512;
  // 32-bit counters halve the cache that the loop needs; this many values cannot overflow one.
  constexpr std::size_t most = std::size_t{1} << 31U;
  while (values.size() >= many) {
    const std::size_t count = std::min(values.size(), most);
    add_many(values.first(count));
    values = values.subspan(count);
  }
  for (const float value : values) {
    const std::uint32_t pattern = std::bit_cast<std::uint32_t>(value) >> 16U;
    const auto page = static_cast<std::uint32_t>(pattern / page_bins);
    if (value == 0) {
      ++zeros_;
    } else if (is_finite_page(page)) {
      ++pages_[page][pattern % page_bins];
    }
  }
}

void Histogram::add_many(std::span<const float> values) {
  // The counters are all zero between calls.
  thread_local std::vector<std::uint32_t> scratch(pattern_counters);
  const std::span<std::uint32_t, pattern_counters> counters(scratch);
  zeros_ += count_patterns(values, counters);

  for (std::uint32_t page = 0; page < page_count; ++page) {
    const auto counts = counters.subspan(page * page_bins).first<page_bins>();
    if (std::reduce(counts.begin(), counts.end(), 0U, std::bit_or{}) == 0) continue;
    if (is_finite_page(page)) add_to(pages_[page], counts);
    std::ranges::fill(counts, 0);
  }
}

void Histogram::merge(const Histogram& other) {
  for (const auto& [number, page] : other.pages_) add_to(pages_[number], page);
  zeros_ += other.zeros_;
}

std::vector<Histogram::Bin> Histogram::magnitudes(Side side, double largest) const {
  Pages folded;
  for (const auto& [number, page] : pages_) {
    const Side own = number < sign_page ? Side::positive : Side::negative;
    if (side == Side::both || side == own) add_to(folded[number % sign_page], page);
  }
  const auto edge = [&](std::size_t pattern) {
    return std::min<double>(std::bit_cast<float>(static_cast<std::uint32_t>(pattern << 16U)), largest);
  };
  std::vector<Bin> bins;
  for (const auto& [number, page] : folded) {
    for (std::size_t at = 0; at < page_bins; ++at) {
      const std::size_t pattern = (number * page_bins) + at;
      if (page[at] > 0)
        bins.push_back({.low = edge(pattern), .high = edge(pattern + 1), .count = static_cast<double>(page[at])});
    }
  }
  return bins;
}

std::uint64_t Histogram::total() const {
  std::uint64_t sum = zeros_;
  for (const auto& [number, page] : pages_) sum = std::accumulate(page.begin(), page.end(), sum);
  return sum;
}

}  // namespace onnxquant
