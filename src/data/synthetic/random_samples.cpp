#include "data/synthetic/random_samples.h"

#include <set>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/limits.h"
#include "base/random.h"
#include "data/conform.h"
#include "data/synthetic/input_spec.h"
#include "model/graph/proto.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

constexpr std::int64_t default_size = 8;

// Chooses a size for each dynamic dimension. Dimensions with the same name get the same size in all inputs.
class DimSizes {
 public:
  DimSizes(std::span<const ValueInfo> inputs, std::span<const std::string> given) {
    for (const std::string& text : given) given_.insert_or_assign(parse_dim(text).first, parse_dim(text).second);
    for (const ValueInfo& input : inputs) {
      for (std::size_t axis = 0; const Dim& dim : input.type.shape.value_or(std::vector<Dim>{})) {
        if (!dim.name.empty()) names_.insert(dim.name);
        if (axis++ == 0) leading_.insert(dim.name);
      }
    }
  }

  [[nodiscard]] std::int64_t size(const Dim& dim, std::size_t axis) const {
    if (dim.is_fixed()) return dim.size;
    if (is_placeholder(dim.name) && !given_.contains(dim.name)) return axis == 0 ? 1 : default_size;
    return named_size(dim.name);
  }

  void warn_of_unknown_names(Log& log) const {
    const std::vector<std::string> names(names_.begin(), names_.end());
    for (const auto& entry : given_) {
      const std::string& name = entry.first;
      const auto mentions = [&](const std::string& known) {
        const std::vector<std::string> terms = split(known, '+');
        return known == name || std::ranges::find(terms, name) != terms.end();
      };
      if (std::ranges::none_of(names, mentions))
        log.warn("--dim {}: no input has that dimension; they have {}.", name, quoted_list(names));
    }
  }

 private:
  [[nodiscard]] std::int64_t named_size(const std::string& name) const {
    if (const auto found = given_.find(name); found != given_.end()) return found->second;
    if (const auto number = parse_number<std::int32_t>(name)) return std::max(*number, 0);
    // A decoder's mask spans its cache and its new tokens. Exporters call that size `a+b` or `total_sequence_length`.
    if (name.find('+') != std::string::npos) {
      std::int64_t sum = 0;
      for (const std::string& term : split(name, '+')) sum += named_size(term);
      return sum;
    }
    if (name == "total_sequence_length" && names_.contains("past_sequence_length")) {
      return named_size("past_sequence_length") + named_size("sequence_length");
    }
    const std::string lower = lower_case(name);
    const auto has = [&](std::string_view word) { return lower.find(word) != std::string::npos; };
    const bool is_length = has("seq") || has("len") || has("time") || has("token") || has("frame");
    return has("batch") || (leading_.contains(name) && !is_length) ? 1 : default_size;
  }

  std::map<std::string, std::int64_t> given_;
  std::set<std::string> names_;
  std::set<std::string> leading_;
};

struct RandomInput {
  std::string name;
  ElementType type;
  Shape shape;
  Distribution distribution;
};

Tensor draw_strings(const Shape& shape, Random& random) {
  std::vector<std::string> words(element_count(shape));
  for (std::string& word : words) {
    for (std::uint64_t length = 2 + random.below(6); length > 0; --length)
      word += static_cast<char>('a' + random.below(26));
  }
  return {shape, std::move(words)};
}

Tensor draw(const RandomInput& input, Random& random) {
  if (input.type == ElementType::string) return draw_strings(input.shape, random);
  const auto [kind, a, b] = input.distribution;
  const bool whole = !is_floating(input.type) && traits(input.type).kind != NumberKind::complex;
  const auto row = static_cast<std::size_t>(input.shape.empty() ? 1 : input.shape.back());
  std::vector<double> values(element_count(input.shape) * (traits(input.type).kind == NumberKind::complex ? 2 : 1), a);
  for (std::size_t at = 0, kept = 0; at < values.size(); ++at) {
    double& value = values[at];
    if (kind == Distribution::Kind::uniform) value += (b - a) * random.uniform();
    if (kind == Distribution::Kind::uniform && whole) value = std::floor(value);
    if (kind == Distribution::Kind::normal) value += b * random.normal();
    if (kind == Distribution::Kind::positions)
      value = static_cast<double>(b > 0 ? at % row % static_cast<std::size_t>(b) : at % row);
    if (kind == Distribution::Kind::mask && at % row == 0) kept = row - random.below((row / 2) + 1);
    if (kind == Distribution::Kind::mask) value = at % row < kept ? 1 : 0;
  }
  return from_doubles(input.type, input.shape, values);
}

class RandomSamples : public Dataset {
 public:
  RandomSamples(std::vector<RandomInput> inputs, const RandomOptions& options)
      : inputs_(std::move(inputs)), size_(options.size), seed_(options.seed) {}

  [[nodiscard]] std::size_t size() const override { return size_; }
  [[nodiscard]] std::string describe(std::size_t index) const override {
    return fmt::format("random sample {}", index);
  }

  [[nodiscard]] std::string advice() const override {
    std::vector<std::string> shapes;
    shapes.reserve(inputs_.size());
    for (const RandomInput& input : inputs_) shapes.push_back(input.name + '=' + to_string(input.shape));
    return fmt::format("The random inputs were {}. Set their sizes and values with --dim and --input, or pass --data.",
                       quoted_list(shapes, 4));
  }

  Feed read(std::size_t index) override {
    Random random(seed_, index + 1);
    Feed feed;
    for (const RandomInput& input : inputs_) feed[input.name] = draw(input, random);
    return feed;
  }

 private:
  std::vector<RandomInput> inputs_;
  std::size_t size_;
  std::uint64_t seed_;
};

// Applies the shapes from --input to `inputs`, and returns the distributions from --input by input name.
std::map<std::string, Distribution> apply_specs(std::vector<ValueInfo>& inputs, std::span<const std::string> texts) {
  std::map<std::string, Distribution> distributions;
  for (const std::string& text : texts) {
    const InputSpec spec = parse_input_spec(text);
    const auto input = std::ranges::find(inputs, spec.name, &ValueInfo::name);
    if (input == inputs.end())
      reject("--input {}: the model has no such input; it has {}.", text, quoted_list(names_of(inputs)));
    if (spec.type && spec.type != input->type.element) {
      reject("--input {}: the model takes {} there.", text, name_of(input->type.element));
    }
    if (spec.distribution) distributions[spec.name] = *spec.distribution;
    if (!spec.shape) continue;

    std::vector<Dim> shape = *spec.shape;
    const std::vector<Dim> declared = input->type.shape.value_or(shape);
    const auto agrees = [](const Dim& a, const Dim& b) { return !a.is_fixed() || !b.is_fixed() || a.size == b.size; };
    if (!std::ranges::equal(shape, declared, agrees))
      reject("--input {}: the model takes {} there.", text, to_string(declared));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (declared[axis].is_fixed()) shape[axis] = declared[axis];
    }
    input->type.shape = std::move(shape);
  }
  return distributions;
}

}  // namespace

std::unique_ptr<Dataset> random_samples(const Model& model, const RandomOptions& options, Log& log) {
  std::vector<ValueInfo> inputs = model.graph.inputs;
  std::erase_if(inputs, is_optional);
  require_tensor_inputs(inputs);
  const std::map<std::string, Distribution> distributions = apply_specs(inputs, options.inputs);
  DimSizes(inputs, options.dims).warn_of_unknown_names(log);
  // A size that --input gives for a named dimension holds for the other inputs too.
  std::vector<std::string> dims;
  for (const auto& [name, size] : fixed_dims(model.graph.inputs, inputs))
    dims.push_back(fmt::format("{}={}", name, size));
  dims.insert(dims.end(), options.dims.begin(), options.dims.end());
  const DimSizes sizes(inputs, dims);

  std::vector<RandomInput> drawn;
  std::int64_t sequence_length = 1;
  for (const ValueInfo& input : inputs) {
    if (!input.type.shape)
      reject("the input '{0}' declares no shape. Give one, as in --input '{0}=(1,16)'.", input.name);
    Shape shape;
    for (const Dim& dim : *input.type.shape) {
      shape.push_back(sizes.size(dim, shape.size()));
      if (!dim.is_fixed() && sequence_length == 1) sequence_length = shape.back();
    }
    if (element_count(shape) > most_input_values)
      fail("the input '{}' of shape {} is over the limit of {} values. See --dim and --input-shape.", input.name,
           to_string(shape), most_input_values);
    drawn.push_back({.name = input.name, .type = input.type.element, .shape = std::move(shape)});
  }
  const GraphIndex index(model);
  for (std::size_t at = 0; at < drawn.size(); ++at) {
    const auto given = distributions.find(drawn[at].name);
    drawn[at].distribution =
        given == distributions.end() ? default_distribution(index, inputs[at], sequence_length) : given->second;
  }
  return std::make_unique<RandomSamples>(std::move(drawn), options);
}

}  // namespace onnxquant
