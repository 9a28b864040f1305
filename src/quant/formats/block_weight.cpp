#include "quant/formats/block_weight.h"

#include <Eigen/Core>
#include <fmt/format.h>

#include <bit>

#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

std::int64_t signed_size(std::size_t size) { return static_cast<std::int64_t>(size); }

// These two address the numbers of one row, which starts at a whole byte.
void put_number(std::uint8_t* row, unsigned bits, std::size_t index, std::uint8_t number) {
  row[index * bits / 8] |= static_cast<std::uint8_t>(number << (index * bits % 8));
}

std::uint8_t get_number(const std::uint8_t* row, unsigned bits, std::size_t index) {
  return static_cast<std::uint8_t>((row[index * bits / 8] >> (index * bits % 8)) & ((1U << bits) - 1));
}

std::vector<float> side_by_side(std::span<const float> left, std::span<const float> right, std::size_t rows) {
  std::vector<float> joined;
  for (std::size_t row = 0; row < rows; ++row) {
    for (const std::span part : {left, right})
      std::ranges::copy(part.subspan(row * part.size() / rows, part.size() / rows), std::back_inserter(joined));
  }
  return joined;
}

}  // namespace

bool BlockFormat::is_supported() const {
  return is_integer(type) && bits() <= 8 && block_size >= 16 && block_size <= 256 && std::has_single_bit(block_size);
}

std::string to_string(const BlockFormat& format) {
  return fmt::format(
      "{} in blocks of {}{}", name_of(format.type), format.block_size,
      format.wide_outputs > 0 ? fmt::format(", and 8 bits for the first {} tokens", format.wide_outputs) : "");
}

BlockShapes::BlockShapes(const BlockFormat& format, std::size_t inputs, std::size_t outputs)
    : values{signed_size(outputs), signed_size(format.blocks(inputs)),
             signed_size(byte_count(format.type, format.block_size))},
      scales{values[0], values[1]},
      zero_points(format.symmetric ? Shape{0}
                                   : Shape{values[0], signed_size(byte_count(format.type, format.blocks(inputs)))}) {}

std::uint64_t BlockShapes::bytes(ElementType scale_type) const {
  return element_count(values) + byte_count(scale_type, element_count(scales)) + element_count(zero_points);
}

BlockPacker::BlockPacker(const BlockFormat& format, std::size_t inputs, std::size_t outputs)
    : weight_{format, inputs, outputs},
      shapes_(format, inputs, outputs),
      values_(element_count(shapes_.values)),
      scales_(element_count(shapes_.scales)),
      zero_points_(element_count(shapes_.zero_points)) {}

void BlockPacker::add(std::size_t first, const UnpackedBlocks& part) {
  const std::size_t inputs = weight_.inputs;
  const std::size_t count = part.values.size() / inputs;
  const std::size_t blocks = weight_.format.blocks(inputs);
  const unsigned bits = weight_.format.bits();
  for (std::size_t column = 0; column < count; ++column) {
    const std::size_t output = first + column;
    std::uint8_t* row = &values_[output * (values_.size() / weight_.outputs)];
    for (std::size_t input = 0; input < inputs; ++input)
      put_number(row, bits, input, part.values[(input * count) + column]);
    // The padding stands for zeros.
    for (std::size_t input = inputs; input < blocks * weight_.format.block_size; ++input)
      put_number(row, bits, input, part.zero_points[((blocks - 1) * count) + column]);
    for (std::size_t block = 0; block < blocks; ++block) {
      scales_[(output * blocks) + block] = part.scales[(block * count) + column];
      if (zero_points_.empty()) continue;
      put_number(&zero_points_[output * (zero_points_.size() / weight_.outputs)], bits, block,
                 part.zero_points[(block * count) + column]);
    }
  }
}

BlockWeight BlockPacker::finish(ElementType scale_type) && {
  weight_.values = Tensor::of(shapes_.values, std::move(values_));
  weight_.scales = convert(Tensor::of(shapes_.scales, std::move(scales_)), scale_type);
  weight_.zero_points = Tensor::of(shapes_.zero_points, std::move(zero_points_));
  return std::move(weight_);
}

ElementType stored_scale_type(const BlockWeight& weight) {
  if (weight.has_coded_scales) return ElementType::uint8;
  const ElementType own = weight.scales.type();
  if (own != ElementType::float32) return own;
  const auto is_exact = [](float scale) { return static_cast<float>(Eigen::half(scale)) == scale; };
  return std::ranges::all_of(weight.scales.values<float>(), is_exact) ? ElementType::float16 : own;
}

std::uint64_t stored_bytes(const BlockWeight& weight) {
  const std::uint64_t own = BlockShapes(weight.format, weight.inputs, weight.outputs).bytes(stored_scale_type(weight));
  return own + (weight.front.empty() ? 0 : stored_bytes(weight.front[0]));
}

UnpackedBlocks unpack_outputs(const BlockWeight& weight, std::size_t first, std::size_t count) {
  const std::size_t inputs = weight.inputs;
  const std::size_t blocks = weight.format.blocks(inputs);
  const unsigned bits = weight.format.bits();
  UnpackedBlocks part{std::vector<std::uint8_t>(inputs * count), std::vector<float>(blocks * count),
                      std::vector(blocks * count, weight.format.middle())};
  const auto row_of = [&](const Tensor& packed, std::size_t output) {
    return &packed.values<std::uint8_t>()[output * (packed.size() / weight.outputs)];
  };
  std::vector<float> scales(blocks);
  for (std::size_t column = 0; column < count; ++column) {
    const std::uint8_t* row = row_of(weight.values, first + column);
    for (std::size_t input = 0; input < inputs; ++input)
      part.values[(input * count) + column] = get_number(row, bits, input);
    read_floats(weight.scales, (first + column) * blocks, scales);
    const std::uint8_t* zero_points = weight.format.symmetric ? nullptr : row_of(weight.zero_points, first + column);
    for (std::size_t block = 0; block < blocks; ++block) {
      part.scales[(block * count) + column] = scales[block];
      if (zero_points) part.zero_points[(block * count) + column] = get_number(zero_points, bits, block);
    }
  }
  return part;
}

std::vector<float> restore_outputs(const BlockWeight& weight, std::size_t first, std::size_t count) {
  const std::size_t wide = weight.format.wide_outputs;
  if (first + count <= wide) return restore_outputs(weight.front.at(0), first, count);
  if (first < wide)
    return side_by_side(restore_outputs(weight, first, wide - first),
                        restore_outputs(weight, wide, first + count - wide), weight.inputs);
  const UnpackedBlocks part = unpack_outputs(weight, first - wide, count);
  std::vector<float> factors(weight.inputs, 1);
  if (weight.input_factors.size() > 0) read_floats(weight.input_factors, 0, factors);
  std::vector<float> weights(part.values.size());
  for (std::size_t input = 0; input < weight.inputs; ++input) {
    const std::uint8_t* values = &part.values[input * count];
    const std::uint8_t* zero_points = &part.zero_points[input / weight.format.block_size * count];
    const float* scales = &part.scales[input / weight.format.block_size * count];
    const float factor = factors[input];
    for (std::size_t column = 0; column < count; ++column)
      weights[(input * count) + column] =
          static_cast<float>(values[column] - zero_points[column]) * scales[column] * factor;
  }
  return weights;
}

}  // namespace onnxquant
