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
  if (bits == 8) {
    row[index] = number;
  } else {
    row[index / 2] |= static_cast<std::uint8_t>(number << (index % 2 * 4));
  }
}

std::uint8_t get_number(const std::uint8_t* row, unsigned bits, std::size_t index) {
  return bits == 8 ? row[index] : static_cast<std::uint8_t>((row[index / 2] >> (index % 2 * 4)) & 0xF);
}

}  // namespace

bool BlockFormat::is_supported() const {
  return is_integer(type) && (bits() == 4 || bits() == 8) && block_size >= 16 && block_size <= 256 &&
         std::has_single_bit(block_size);
}

std::string to_string(const BlockFormat& format) {
  return fmt::format("{} in blocks of {}", name_of(format.type), format.block_size);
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
  const ElementType own = weight.scales.type();
  if (own != ElementType::float32) return own;
  const auto is_exact = [](float scale) { return static_cast<float>(Eigen::half(scale)) == scale; };
  return std::ranges::all_of(weight.scales.values<float>(), is_exact) ? ElementType::float16 : own;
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
  const UnpackedBlocks part = unpack_outputs(weight, first, count);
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
