#include "quant/plan/kernel_costs.h"

#include <numeric>

#include "model/ops/filters.h"
#include "model/ops/operators.h"

namespace onnxquant {
namespace {

// An "odd" convolution misses the fast kernels, for its number of channels or of axes. A "thin" one reads only one or
// two channels.
enum class KernelKind {
  conv,
  odd_conv,
  thin_conv,
  depthwise,
  odd_depthwise,
  grouped,
  matmul,
  elementwise,
  pool,
  max_pool,
  boundary
};

// The calls, the multiplications, the values read and written, the weights, and a filter's taps at all positions; or
// the nanoseconds for each of those.
using Counts = std::array<double, 5>;
using CostTable = std::map<KernelKind, std::pair<Counts, Counts>>;

// benchmarks/kernel_costs.py prints these rows, each for float and then for integers. They are from ONNX Runtime 1.32
// on an Intel Sapphire Rapids with its newer instructions switched off, and have a median error of 3 to 9%.
// An AMD EPYC with VNNI gives about the same cost for each multiplication in a dense layer.
const std::array<CostTable, 2>& cost_tables() {
  using enum KernelKind;
  // clang-format off
  static const std::array<CostTable, 2> tables{
      // With AVX2 alone.
      CostTable{{conv,          {{550, 0.022, 0.078, 0.036, 1.6}, {1000, 0.011, 0.11, 0.027, 2.5}}},
                {odd_conv,      {{450, 0.024, 0, 0.33, 5.6}, {1300, 0.013, 0.25, 0.018, 4}}},
                {thin_conv,     {{850, 0.027, 0.21, 0.014, 0}, {1800, 0, 0.47, 0, 2.6}}},
                {depthwise,     {{690, 0.055, 0, 0.15, 0}, {1200, 0.055, 0.14, 0.2, 0.94}}},
                {odd_depthwise, {{430, 0.049, 0.017, 0.97, 0.004}, {1400, 0.096, 0.097, 0, 1.5}}},
                {grouped,       {{610, 0.022, 0.0023, 0, 6}, {1600, 0.013, 0.19, 0.0043, 10}}},
                {matmul,        {{100, 0.022, 0.0038, 0.08, 0}, {730, 0.011, 0.15, 0.032, 0}}},
                {elementwise,   {{900, 0, 0.12, 0, 0}, {810, 0, 0.079, 0, 0}}},
                {pool,          {{620, 0, 0.24, 0, 0}, {740, 0, 3.1, 0, 0}}},
                {max_pool,      {{560, 0, 0.26, 0, 0}, {710, 0, 0.17, 0, 0}}},
                {boundary,      {{3300, 0, 0.25, 0, 0}, {3600, 0, 0.34, 0, 0}}}},
      // With AVX-512 and VNNI.
      CostTable{{conv,          {{330, 0.01, 0.064, 0.12, 5.3}, {990, 0.0025, 0.074, 0.045, 2.9}}},
                {odd_conv,      {{620, 0.014, 0.031, 0.32, 3.1}, {1300, 0.0042, 0.25, 0.047, 4.2}}},
                {thin_conv,     {{1200, 0.0049, 0.16, 0, 0.35}, {1900, 0, 0.42, 0, 2.6}}},
                {depthwise,     {{570, 0.022, 0.031, 0.13, 0}, {1200, 0.026, 0.062, 0.17, 1.1}}},
                {odd_depthwise, {{530, 0.014, 0.095, 0.53, 0.24}, {1400, 0.1, 0.042, 0, 1.6}}},
                {grouped,       {{650, 0.013, 0, 0.11, 8}, {1600, 0.0058, 0.17, 0.02, 11}}},
                {matmul,        {{160, 0.011, 0.027, 0.072, 0}, {760, 0.0029, 0.17, 0.04, 0}}},
                {elementwise,   {{990, 0, 0.099, 0, 0}, {930, 0, 0.096, 0, 0}}},
                {pool,          {{680, 0, 0.15, 0, 0}, {780, 0, 3.3, 0, 0}}},
                {max_pool,      {{750, 0, 0.13, 0, 0}, {780, 0, 0.2, 0, 0}}},
                {boundary,      {{3300, 0, 0.23, 0, 0}, {3600, 0, 0.32, 0, 0}}}}};
  // clang-format on
  return tables;
}

KernelKind kind_of(const Node& node, const Filters& filters) {
  if (has(node, Trait::matmul)) return KernelKind::matmul;
  const bool is_planar = filters.trailing_axes == 2;
  if (filters.groups > 1 && filters.inputs == 1 && filters.outputs == 1)
    return is_planar && filters.groups % 16 == 0 ? KernelKind::depthwise : KernelKind::odd_depthwise;
  if (filters.groups > 1) return KernelKind::grouped;
  if (is_planar && filters.inputs < 3) return KernelKind::thin_conv;
  return is_planar && (filters.inputs % 4 == 0 || filters.inputs < 8) ? KernelKind::conv : KernelKind::odd_conv;
}

double nanoseconds(const Counts& counts, const Counts& costs) {
  return std::inner_product(counts.begin(), counts.end(), costs.begin(), 0.0);
}

}  // namespace

void KernelTimes::add_node(const GraphIndex& index, const Node& node, double input_values, double output_values) {
  const Role role = role_of(node);
  const bool is_pool = !node.integers("kernel_shape").empty();
  if ((role == Role::moves_values && !is_pool) || role == Role::clamps) return;
  Counts counts{1, 0, input_values + output_values, 0};
  KernelKind kind = KernelKind::elementwise;
  if (is_pool) kind = role == Role::moves_values ? KernelKind::max_pool : KernelKind::pool;
  if (const auto filters = filters_of(index, node)) {
    kind = kind_of(node, *filters);
    counts[1] = output_values * static_cast<double>(filters->inputs * filters->taps);
    counts[3] = static_cast<double>(filters->weight->size());
    counts[4] = output_values * static_cast<double>(filters->taps) / static_cast<double>(filters->all_outputs());
  }
  for (std::size_t cpu = 0; cpu < floats_.size(); ++cpu) {
    const auto& [in_float, in_integers] = cost_tables()[cpu].at(kind);
    floats_[cpu] += nanoseconds(counts, in_float);
    integers_[cpu] += nanoseconds(counts, in_integers);
  }
}

void KernelTimes::add_conversion(double values) {
  for (std::size_t cpu = 0; cpu < floats_.size(); ++cpu) {
    // The float row holds the call of the whole model, and a change of layout that float neighbours would not need.
    const auto& [in_float, in_integers] = cost_tables()[cpu].at(KernelKind::boundary);
    integers_[cpu] += nanoseconds({1, 0, values, 0}, in_integers) - in_float[0];
  }
}

bool KernelTimes::favours_integers() const {
  // The estimates are rough, and float is the more accurate of two that are equally fast.
  constexpr double clearly_less = 0.95;
  return integers_[0] < clearly_less * floats_[0] && integers_[1] < clearly_less * floats_[1];
}

}  // namespace onnxquant
