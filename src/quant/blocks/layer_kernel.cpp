#include "quant/blocks/layer_kernel.h"

#include "base/error.h"
#include "base/os/system.h"
#include "base/parallel.h"
#include "model/tensor/convert.h"
#include "quant/algorithms/blas.h"

namespace onnxquant {
namespace {

constexpr std::size_t panel_outputs = 1024;

}  // namespace

LayerKernel::LayerKernel(const WeightMatrix& matrix, const BlockWeight* rounded, bool is_lookup, std::size_t threads)
    : matrix_(matrix), panels_(is_lookup ? 0 : (matrix.outputs() + panel_outputs - 1) / panel_outputs) {
  if (rounded) rounded_ = *rounded;
  parallel_for(panels_.size(), threads, [&](std::size_t at) {
    panels_[at] = read(at * panel_outputs, std::min(panel_outputs, matrix.outputs() - (at * panel_outputs)));
  });
  release_if_mapped(matrix.stored.data());
}

std::vector<float> LayerKernel::read(std::size_t first, std::size_t count) const {
  return rounded_ ? restore_outputs(*rounded_, first, count) : read_outputs(matrix_, first, count);
}

Tensor LayerKernel::look_up(const Tensor& ids) const {
  const auto rows = static_cast<std::int64_t>(matrix_.outputs());
  std::vector<float> values;
  for (const std::int64_t id : to_integers(ids)) {
    if (id < -rows || id >= rows) fail("the table '{}' has no row {}.", matrix_.name, id);
    std::ranges::copy(read(static_cast<std::size_t>((id + rows) % rows), 1), std::back_inserter(values));
  }
  release_if_mapped(matrix_.stored.data());
  Shape shape = ids.shape();
  shape.push_back(static_cast<std::int64_t>(matrix_.inputs()));
  return Tensor::of(std::move(shape), std::move(values));
}

Tensor LayerKernel::apply(const Tensor& input) const {
  if (panels_.empty()) return look_up(input);
  Shape shape = input.shape();
  const std::size_t inputs = matrix_.inputs();
  if (shape.empty() || std::cmp_not_equal(shape.back(), inputs))
    fail("'{}' takes {} inputs, and gets a tensor of the shape {}.", matrix_.name, inputs, to_string(shape));
  shape.back() = static_cast<std::int64_t>(matrix_.outputs());
  std::vector<float> values(element_count(shape));
  const std::size_t rows = input.size() / inputs;
  for (std::size_t at = 0; rows > 0 && at < panels_.size(); ++at) {
    const std::size_t count = panels_[at].size() / inputs;
    add_matmul(matrix_block(values, matrix_.outputs()).part(0, at * panel_outputs, rows, count),
               matrix_block(input.values<float>(), inputs), matrix_block(panels_[at], count));
  }
  return Tensor::of(std::move(shape), std::move(values));
}

}  // namespace onnxquant
