#include "quant/algorithms/gptq.h"

#include <Eigen/Core>

#include <numeric>

#include "quant/algorithms/gptq_kernel.h"
#include "quant/formats/weight_pairs.h"

namespace onnxquant {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Row = Eigen::Array<float, 1, Eigen::Dynamic>;
using Eigen::Index;

// Longer vectors are rounded in pieces, since time grows with the cube of their length. With few vectors the pieces are
// shorter, as most of the correlations in a long one would be chance.
std::size_t longest_piece(std::size_t vectors) { return std::clamp<std::size_t>(vectors * 3 / 4, 1536, 3072); }

// Adding 1.5 * 2^23 rounds to an integer, and vectorizes on any CPU.
constexpr float no_fraction = 0x1.8p23F;

// Views one group's weights as a matrix, with a row for each element of the input vectors and a column for each output.
// The index of a weight in its tensor, like that of its encoding, is a term for its row plus one for its column.
class Layout {
 public:
  Layout(const Filters& filters, const Quantizer& quantizer)
      : filters_(filters), block_(quantizer.block_size), per_channel_(quantizer.axis.has_value()) {}

  [[nodiscard]] std::size_t weight(std::size_t element, std::size_t output) const {
    return filters_.outputs_first ? (output * filters_.inputs * filters_.taps) + element
                                  : (element * filters_.outputs) + output;
  }
  [[nodiscard]] std::size_t encoding_of_row(std::size_t element) const {
    if (block_ == 0) return 0;
    return filters_.outputs_first ? (element / filters_.taps / block_ * filters_.taps) + (element % filters_.taps)
                                  : element / block_ * filters_.outputs;
  }
  [[nodiscard]] std::size_t encoding_of_column(std::size_t output) const {
    if (block_ > 0 && filters_.outputs_first) return output * ((filters_.inputs + block_ - 1) / block_) * filters_.taps;
    return per_channel_ ? output : 0;
  }

 private:
  Filters filters_;
  std::size_t block_;
  bool per_channel_;
};

// The scale of each weight in one row, and the limits of its quantized value relative to the zero point.
struct Grid {
  Row scale;
  Row inverse;
  Row low;
  Row high;

  // Divides by the scale, clamps and rounds.
  template <typename Values>
  [[nodiscard]] auto steps(const Values& values, float ratio = 1) const {
    return ((values * (inverse * (1 / ratio))).max(low).min(high) + no_fraction) - no_fraction;
  }
};

class WeightRounder {
 public:
  WeightRounder(const Filters& filters, const Quantizer& quantizer, const LayerInputs& inputs,
                std::vector<float> input_factors)
      : filters_(filters),
        quantizer_(&quantizer),
        layout_(filters, quantizer),
        inputs_(&inputs),
        factors_(std::move(input_factors)),
        length_(filters.inputs * filters.taps),
        encodings_(quantizer.encodings),
        offsets_(filters.weight->size()) {}

  std::optional<RoundedWeight> run(float smallest_scale) {
    std::vector<float> values(inputs_->count());
    for (std::size_t element = 0; element < filters_.groups * length_; ++element) {
      inputs_->read(element, factors_[element / filters_.taps], values);
      powers_.push_back(Eigen::Map<const Eigen::VectorXf>(values.data(), std::ssize(values)).squaredNorm());
    }
    const float total = std::reduce(powers_.begin(), powers_.end());
    if (!std::isnormal(total)) return std::nullopt;
    if (!quantizer_->paired_axis) narrow_ranges(total / static_cast<float>(powers_.size()), smallest_scale);

    const std::size_t pieces = ((length_ - 1) / longest_piece(inputs_->count())) + 1;
    for (std::size_t group = 0; group < filters_.groups; ++group) {
      if (quantizer_->paired_axis) levels_.setZero(static_cast<Index>(length_), static_cast<Index>(filters_.outputs));
      for (std::size_t piece = 0; piece < pieces; ++piece) {
        // A piece that is left to nearest rounding would not know of its partners in the other pieces.
        const bool is_rounded = round_piece(group, piece * length_ / pieces, (piece + 1) * length_ / pieces);
        if (!is_rounded && quantizer_->paired_axis && pieces > 1) return std::nullopt;
      }
    }
    return RoundedWeight{quantizer_->format, encodings_, Tensor::of(filters_.weight->shape(), std::move(offsets_)),
                         quantizer_->paired_axis.has_value()};
  }

 private:
  [[nodiscard]] Matrix weights_of(std::size_t group, std::span<const std::size_t> elements) const {
    const std::span values = filters_.weight->values<float>();
    Matrix matrix(elements.size(), filters_.outputs);
    for_each_weight(group, elements, [&](std::size_t at, std::size_t place) { matrix.data()[at] = values[place]; });
    return matrix;
  }

  // Visits the weights in strips of outputs, so that both the matrix and the tensor stay in the cache.
  template <typename Visit>
  void for_each_weight(std::size_t group, std::span<const std::size_t> elements, const Visit& visit) const {
    const std::size_t strip = filters_.outputs_first ? 16 : filters_.outputs;
    for (std::size_t first = 0; first < filters_.outputs; first += strip) {
      for (std::size_t row = 0; row < elements.size(); ++row) {
        for (std::size_t output = first; output < std::min(first + strip, filters_.outputs); ++output) {
          visit((row * filters_.outputs) + output, layout_.weight(elements[row], (group * filters_.outputs) + output));
        }
      }
    }
  }

  [[nodiscard]] std::size_t encoding_at(std::size_t group, std::size_t element, Index output) const {
    return layout_.encoding_of_row(element) +
           layout_.encoding_of_column((group * filters_.outputs) + static_cast<std::size_t>(output));
  }

  const Grid& grid_of(std::size_t group, std::size_t element) {
    const auto [found, is_new] = grids_.try_emplace({group, layout_.encoding_of_row(element)});
    Grid& grid = found->second;
    if (!is_new) return grid;
    grid.scale = grid.low = Row(filters_.outputs);
    for (Index output = 0; output < grid.scale.size(); ++output) {
      const Encoding& encoding = encodings_[encoding_at(group, element, output)];
      grid.scale[output] = encoding.scale;
      grid.low[output] = static_cast<float>(quantizer_->format.low - encoding.zero_point);
    }
    grid.inverse = grid.scale.inverse();
    grid.high = grid.low + static_cast<float>(quantizer_->format.high - quantizer_->format.low);
    return grid;
  }

  void narrow_ranges(float mean_power, float smallest_scale) {
    const bool is_coarse = quantizer_->format.high - quantizer_->format.low < 16;
    const std::vector<float> ratios =
        is_coarse ? std::vector{1.0F, 0.95F, 0.9F, 0.85F, 0.8F, 0.75F, 0.7F} : std::vector{1.0F, 0.98F, 0.96F};
    Matrix errors = Matrix::Zero(std::ssize(encodings_), std::ssize(ratios));
    std::vector<std::size_t> elements(length_);
    std::iota(elements.begin(), elements.end(), 0);
    for (std::size_t group = 0; group < filters_.groups; ++group) {
      const Matrix weights = weights_of(group, elements);
      std::map<std::size_t, std::pair<std::size_t, Matrix>> sums;
      for (const std::size_t element : elements) {
        const Grid& grid = grid_of(group, element);
        Matrix& sum =
            sums.try_emplace(layout_.encoding_of_row(element), element, Matrix::Zero(errors.cols(), weights.cols()))
                .first->second.second;
        const auto row = weights.row(static_cast<Index>(element)).array();
        // An input that was small in these samples may be larger in others, so each gets a share of the mean.
        const float power = powers_[(group * length_) + element] + (mean_power / 16);
        for (Index at = 0; const float ratio : ratios)
          sum.row(at++).array() += (row - (grid.steps(row, ratio) * grid.scale * ratio)).square() * power;
      }
      for (const auto& [key, sum] : sums) {
        for (Index output = 0; output < weights.cols(); ++output)
          errors.row(static_cast<Index>(encoding_at(group, sum.first, output))) += sum.second.col(output).transpose();
      }
    }
    for (Index at = 0; Encoding& encoding : encodings_) {
      Index best = 0;
      errors.row(at++).minCoeff(&best);
      encoding.scale =
          std::max(encoding.scale * ratios[static_cast<std::size_t>(best)], std::min(encoding.scale, smallest_scale));
    }
    grids_.clear();
  }

  // Keeps each weight of a row from making too large a sum with its partner, if that has been rounded already.
  void limit_pairs(std::size_t element, Row& steps) {
    const bool is_first = element / filters_.taps % 2 == 0;
    const std::size_t partner = is_first ? element + filters_.taps : element - filters_.taps;
    if (partner >= length_) return;
    const Row others = levels_.row(static_cast<Index>(partner)).cast<float>();
    steps = steps.min(float{largest_pair_sum} - others).max(-float{largest_pair_sum} - others);
    levels_.row(static_cast<Index>(element)) = steps.cast<std::int8_t>();
  }

  // The strongest input is rounded first. Returns false if the inputs do not allow GPTQ.
  bool round_piece(std::size_t group, std::size_t begin, std::size_t end) {
    std::vector<std::size_t> elements(end - begin);
    std::iota(elements.begin(), elements.end(), begin);
    std::ranges::stable_sort(elements, {}, [&](std::size_t element) { return powers_[(group * length_) + element]; });
    auto factor = gram_factor(group, elements);
    if (!factor) return false;

    Matrix matrix = weights_of(group, elements);
    const auto round_row = [&](std::size_t row, std::span<const float> shift, std::span<float> error) {
      const Grid& grid = grid_of(group, elements[row]);
      auto weights = matrix.row(static_cast<Index>(row)).array();
      Row steps = grid.steps(weights + Row::Map(shift.data(), matrix.cols()));
      if (quantizer_->paired_axis) limit_pairs(elements[row], steps);
      Row::Map(error.data(), matrix.cols()) = weights - (steps * grid.scale);
      // This row of weights is used up, so it now stores the offsets from the nearest values, which are the result.
      weights = steps - (((weights / grid.scale).max(grid.low).min(grid.high) + no_fraction) - no_fraction);
    };
    round_rows_in_turn(block_of(*factor), filters_.outputs, round_row);
    for_each_weight(group, elements, [&](std::size_t at, std::size_t place) {
      offsets_[place] = static_cast<std::int8_t>(std::clamp(matrix.data()[at], -127.0F, 127.0F));
    });
    return true;
  }

  // Returns the upper triangle of the inputs' Gram matrix, and the sum of each input.
  [[nodiscard]] std::pair<Matrix, Eigen::ArrayXf> gram_and_sums(std::size_t group,
                                                                std::span<const std::size_t> elements) const {
    constexpr std::size_t at_once = 512;  // Only so many vectors are widened to float32 at a time.
    Matrix gram = Matrix::Zero(std::ssize(elements), std::ssize(elements));
    Eigen::ArrayXf sums = Eigen::ArrayXf::Zero(gram.rows());
    Matrix part;
    for (std::size_t first = 0; first < inputs_->count(); first += at_once) {
      const std::size_t count = std::min(at_once, inputs_->count() - first);
      part.resize(gram.rows(), static_cast<Index>(count));
      for (Index row = 0; const std::size_t own : elements) {
        const std::size_t element = (group * length_) + own;
        inputs_->read(element, factors_[element / filters_.taps], {part.row(row++).data(), count}, first);
      }
      add_gram_matrix(block_of(gram), block_of(part));
      sums += part.rowwise().sum().array();
    }
    return {std::move(gram), std::move(sums)};
  }

  // Returns the Cholesky factor R of the inputs' damped Gram matrix. With few vectors, many correlations are only
  // chance, so the fewer there are, the more of each input's own variance is added to the diagonal.
  [[nodiscard]] std::optional<Matrix> gram_factor(std::size_t group, std::span<const std::size_t> elements) const {
    const auto count = static_cast<float>(inputs_->count());
    const float shrinkage = 0.01F + (0.05F * static_cast<float>(elements.size()) / count);
    for (const float floor : {1e-3F, 1e-1F}) {
      auto [gram, sums] = gram_and_sums(group, elements);
      const Eigen::ArrayXf squares = gram.diagonal();
      const Eigen::ArrayXf variances = (squares - (sums.square() / count)).max(0);
      gram.diagonal().array() +=
          (shrinkage * variances) + (floor * squares) + (3e-3F * variances.mean()) + (1e-6F * squares.mean());
      if (cholesky(block_of(gram)) && gram.diagonal().allFinite()) return std::move(gram);
    }
    return std::nullopt;
  }

  Filters filters_;
  const Quantizer* quantizer_;
  Layout layout_;
  const LayerInputs* inputs_;
  std::vector<float> factors_;
  std::size_t length_;
  std::vector<float> powers_;
  std::vector<Encoding> encodings_;
  std::vector<std::int8_t> offsets_;
  // The quantized values of one group so far, with a row for each element. They are kept only to limit pairs.
  Eigen::Array<std::int8_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> levels_;
  std::map<std::pair<std::size_t, std::size_t>, Grid> grids_;
};

}  // namespace

std::optional<RoundedWeight> round_by_gptq(const Filters& filters, const Quantizer& quantizer,
                                           const LayerInputs& inputs, std::vector<float> input_factors,
                                           float smallest_scale) {
  return WeightRounder(filters, quantizer, inputs, std::move(input_factors)).run(smallest_scale);
}

}  // namespace onnxquant
