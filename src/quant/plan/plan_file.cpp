#include "quant/plan/plan_file.h"

#include <xxhash.h>

#include <limits>

#include "base/json/packed.h"
#include "quant/targets/target.h"

namespace onnxquant {
namespace {

StoredHeader header(const std::string& model) { return {.format = "onnxquant-plan", .version = 3, .model = model}; }

// Returns the double that prints like the float, so that the file says 0.1 and not 0.10000000149011612.
double shortest(float value) {
  const double digits = parse_number<double>(fmt::format("{}", value)).value_or(value);
  return static_cast<float>(digits) == value ? digits : value;
}

// Hashes a quantizer's range and scales, because rounding offsets are valid only for those that they were found for.
std::string grid_digest(const Quantizer& quantizer) {
  const std::string bytes = fmt::format("{} {} {}", quantizer.format.low, quantizer.format.high, quantizer.block_size);
  const std::span encodings = std::as_bytes(std::span(quantizer.encodings));
  return fmt::format("{:016x}",
                     XXH3_64bits_withSeed(encodings.data(), encodings.size(), XXH3_64bits(bytes.data(), bytes.size())));
}

Json quantizer_json(const Quantizer& quantizer) {
  Json sites = Json::array();
  for (const Site& site : quantizer.sites) {
    sites.push_back({{"tensor", site.tensor}});
    if (!site.node.empty()) sites.back().update({{"node", site.node}, {"input", site.input}});
  }
  const Format& format = quantizer.format;
  Json json{
      {"sites", sites}, {"reason", quantizer.reason}, {"enabled", quantizer.enabled}, {"type", name_of(format.type)}};
  const Format whole = make_format(format.type, /*symmetric=*/false);
  if (format.low != whole.low || format.high != whole.high) json["codes"] = {format.low, format.high};

  Json scales;
  Json zero_points;
  for (const Encoding& encoding : quantizer.encodings) {
    scales.push_back(shortest(encoding.scale));
    zero_points.push_back(encoding.zero_point);
  }
  if (quantizer.axis) json["axis"] = *quantizer.axis;
  if (quantizer.block_size > 0) json["block_size"] = quantizer.block_size;
  json["scale"] = quantizer.axis ? scales : scales.at(0);
  json["zero_point"] = quantizer.axis ? zero_points : zero_points.at(0);
  if (quantizer.rounding_offsets.size() > 0)
    json["rounding"] = {{"for", grid_digest(quantizer)}, {"nudges", pack(quantizer.rounding_offsets.data().text())}};
  return json;
}

// Unknown keys are errors, because a misspelt key would make the user's edit do nothing, silently.
void require_known_keys(const Json& object, const std::vector<std::string>& known) {
  if (!object.is_object()) fail("{:.40} is not an object.", object.dump());
  for (const auto& item : object.items()) {
    if (std::ranges::find(known, item.key()) == known.end()) {
      fail("the key '{}' is unknown. The nearest is '{}'.", item.key(), nearest(item.key(), known));
    }
  }
}

std::int32_t integer_in(const Json& json, std::int32_t lowest = std::numeric_limits<std::int32_t>::min()) {
  const double value = json.is_number() ? json.get<double>() : 0.5;
  if (value != std::floor(value) || value < lowest || value > std::numeric_limits<std::int32_t>::max()) {
    fail("{:.40} is not a valid integer here.", json.dump());
  }
  return static_cast<std::int32_t>(value);
}

Json as_list(const Json& json) { return json.is_array() ? json : Json::array({json}); }

void read_rounding(const Json& json, Quantizer& quantizer, Log& log) {
  constexpr std::size_t most_weights = std::size_t{1} << 32U;
  require_known_keys(json, {"for", "nudges"});
  if (json.at("for") != grid_digest(quantizer)) {
    log.warn("The plan has other scales for '{}' than its 'rounding' was found for, so it is rounded to the nearest.",
             quantizer.sites.empty() ? "" : quantizer.sites[0].tensor);
    return;
  }
  std::string rounding_offsets = unpack(json.at("nudges").get<std::string>(), most_weights);
  const Shape shape{std::ssize(rounding_offsets)};
  quantizer.rounding_offsets = {ElementType::int8, shape, Buffer::own(std::move(rounding_offsets))};
}

Quantizer read_quantizer(const Json& json, Log& log) {
  require_known_keys(
      json, {"sites", "reason", "enabled", "type", "codes", "axis", "block_size", "scale", "zero_point", "rounding"});
  const auto type = parse_element_type(json.at("type").get<std::string>());
  if (!type || !is_quantized_type(*type)) fail("{} is not a type to quantize to.", json.at("type").dump());
  Quantizer quantizer{
      .format = make_format(*type, false), .reason = json.value("reason", ""), .enabled = json.value("enabled", true)};
  if (json.contains("codes")) {
    quantizer.format.low = integer_in(json.at("codes").at(0));
    quantizer.format.high = integer_in(json.at("codes").at(1));
  }
  if (json.contains("axis") && !json.at("axis").is_null()) quantizer.axis = integer_in(json.at("axis"), 0);
  quantizer.block_size = static_cast<std::size_t>(integer_in(json.value("block_size", Json(0)), 0));
  for (const Json& site : json.at("sites")) {
    require_known_keys(site, {"tensor", "node", "input"});
    const auto node = site.value("node", "");
    quantizer.sites.push_back({.tensor = site.at("tensor").get<std::string>(),
                               .node = node,
                               .input = node.empty() ? 0 : static_cast<std::size_t>(integer_in(site.at("input"), 0))});
  }
  const Json scales = as_list(json.at("scale"));
  const Json zero_points = as_list(json.at("zero_point"));
  if (scales.size() != zero_points.size())
    fail("it has {} and {}.", counted(scales.size(), "scale"), counted(zero_points.size(), "zero point"));
  for (std::size_t at = 0; at < scales.size(); ++at) {
    quantizer.encodings.push_back({.scale = scales[at].get<float>(), .zero_point = integer_in(zero_points[at])});
  }
  if (json.contains("rounding")) read_rounding(json.at("rounding"), quantizer, log);
  return quantizer;
}

Json block_weight_json(const BlockWeight& weight) {
  Json json{
      {"type", name_of(weight.format.type)},
      {"block_size", weight.format.block_size},
      {"inputs", weight.inputs},
      {"outputs", weight.outputs},
      {"scale_type", name_of(weight.scales.type())},
      {"values", pack(weight.values.data().text())},
      {"scales", pack(weight.scales.data().text())},
      {"zero_points", weight.format.symmetric ? Json() : Json(pack(weight.zero_points.data().text()))},
      {"input_factors", weight.input_factors.size() == 0 ? Json() : Json(pack(weight.input_factors.data().text()))}};
  if (weight.has_coded_scales) json["coded_scales"] = true;
  if (!weight.front.empty()) json["front"] = block_weight_json(weight.front[0]);
  return json;
}

Json matrix_json(const BlockedMatrix& matrix) {
  Json json{{"nodes", matrix.nodes}};
  json.update(block_weight_json(matrix.weight));
  if (matrix.expert_input != 0) json["expert_input"] = matrix.expert_input;
  return json;
}

BlockWeight read_block_weight(const Json& json) {
  require_known_keys(json, {"nodes", "type", "block_size", "inputs", "outputs", "scale_type", "values", "scales",
                            "zero_points", "input_factors", "coded_scales", "front", "expert_input"});
  const auto type_at = [&](const char* key) {
    return parse_element_type(json.at(key).get<std::string>()).value_or(ElementType::undefined);
  };
  const auto size_at = [&](const char* key) { return static_cast<std::size_t>(integer_in(json.at(key), 1)); };
  const auto tensor_at = [&](const char* key, ElementType type, const Shape& shape) {
    if (json.at(key).is_null() && (key == std::string_view("input_factors") || element_count(shape) == 0))
      return Tensor();
    return with_context(fmt::format("'{}' does not fit the type and the sizes, which cannot be edited", key), [&] {
      return Tensor(type, shape,
                    Buffer::own(unpack(json.at(key).get<std::string>(), byte_count(type, element_count(shape)))));
    });
  };
  BlockWeight weight{{type_at("type"), size_at("block_size"), json.at("zero_points").is_null()},
                     size_at("inputs"),
                     size_at("outputs")};
  if (!weight.format.is_supported()) fail("{} is no format for a matrix.", to_string(weight.format));
  const BlockShapes shapes(weight.format, weight.inputs, weight.outputs);
  weight.values = tensor_at("values", ElementType::uint8, shapes.values);
  weight.scales = tensor_at("scales", type_at("scale_type"), shapes.scales);
  weight.zero_points = tensor_at("zero_points", ElementType::uint8, shapes.zero_points);
  weight.input_factors = tensor_at("input_factors", weight.scales.type(), {static_cast<std::int64_t>(weight.inputs)});
  weight.has_coded_scales = json.value("coded_scales", false);
  return weight;
}

BlockedMatrix read_matrix(const Json& json) {
  BlockWeight weight = read_block_weight(json);
  if (json.contains("front"))
    weight.format.wide_outputs = weight.front.emplace_back(read_block_weight(json.at("front"))).outputs;
  return {json.at("nodes").get<std::vector<std::string>>(), std::move(weight),
          static_cast<std::size_t>(json.contains("expert_input") ? integer_in(json.at("expert_input"), 1) : 0)};
}

Json lowerings_json(const Lowerings& lowerings) {
  Json json{{"dynamic", lowerings.dynamic},
            {"integer_io", lowerings.integer_io},
            {"pad_channels", lowerings.pad_channels},
            {"shields", lowerings.fusion_barriers}};
  if (lowerings.gemm_float8) json["gemm_float8"] = *lowerings.gemm_float8;
  if (lowerings.nbits) json.update({{"nbits", true}, {"integer_compute", lowerings.integer_compute}});
  if (lowerings.sums_residuals) json["sums_residuals"] = true;
  if (lowerings.fused_operators) json["fused_operators"] = true;
  if (lowerings.float_forms) json["float_forms"] = true;
  if (!lowerings.half_constants.empty()) json["half_constants"] = lowerings.half_constants;
  for (const auto& [node, scales] : lowerings.cache_scales) {
    std::ranges::transform(scales[0], std::back_inserter(json["kv_cache"][node]["keys"]), shortest);
    std::ranges::transform(scales[1], std::back_inserter(json["kv_cache"][node]["values"]), shortest);
  }
  if (const auto& half = lowerings.float16) {
    json["float16"] = {
        {"storage_only", half->storage_only}, {"float32_nodes", half->float32_nodes}, {"ports", half->io_tensors}};
  }
  return json;
}

Lowerings read_lowerings(const Json& json) {
  require_known_keys(
      json, {"dynamic", "integer_io", "pad_channels", "shields", "gemm_float8", "float16", "nbits", "integer_compute",
             "sums_residuals", "fused_operators", "float_forms", "half_constants", "kv_cache"});
  Lowerings lowerings{.dynamic = json.value("dynamic", false),
                      .integer_io = json.value("integer_io", false),
                      .pad_channels = json.value("pad_channels", false),
                      .fusion_barriers = json.value("shields", true),
                      .nbits = json.value("nbits", false),
                      .integer_compute = json.value("integer_compute", true),
                      .sums_residuals = json.value("sums_residuals", false),
                      .fused_operators = json.value("fused_operators", false),
                      .float_forms = json.value("float_forms", false),
                      .half_constants = json.value("half_constants", std::vector<std::string>{})};
  const Json caches = json.value("kv_cache", Json::object());
  for (const auto& [node, scales] : caches.items()) {
    require_known_keys(scales, {"keys", "values"});
    lowerings.cache_scales[node] = {scales.at("keys").get<std::vector<float>>(),
                                    scales.at("values").get<std::vector<float>>()};
  }
  if (json.contains("gemm_float8")) lowerings.gemm_float8 = integer_in(json.at("gemm_float8"), 0);
  if (json.contains("float16")) {
    const Json& half = json.at("float16");
    require_known_keys(half, {"storage_only", "float32_nodes", "ports"});
    lowerings.float16 = {.storage_only = half.value("storage_only", false),
                         .float32_nodes = half.value("float32_nodes", std::vector<std::string>{}),
                         .io_tensors = half.value("ports", std::vector<std::string>{})};
  }
  return lowerings;
}

}  // namespace

Json float_nodes_json(std::span<const FloatNode> nodes) {
  Json json = Json::array();
  for (const FloatNode& node : nodes) json.push_back({{"name", node.name}, {"reason", node.reason}});
  return json;
}

std::string plan_text(const Plan& plan, const std::string& model) {
  Json json = to_json(header(model));
  json["target"] = name_of(plan.target);
  json["quantizers"] = Json::array();
  for (const Quantizer& quantizer : plan.quantizers) json["quantizers"].push_back(quantizer_json(quantizer));
  for (const BlockedMatrix& matrix : plan.matrices) json["matrices"].push_back(matrix_json(matrix));
  json["integer_biases"] = plan.integer_biases;
  if (!plan.folded_weights.empty()) json["folded_weights"] = plan.folded_weights;
  if (!plan.row_scaled.empty()) json["row_scaled"] = plan.row_scaled;
  json["finish"] = lowerings_json(plan.lowerings);
  if (!plan.rescalings.empty()) json["rescalings"] = rescalings_json(plan.rescalings);
  for (const auto& [node, shift] : plan.bias_shifts)
    std::ranges::transform(shift, std::back_inserter(json["bias_shifts"][node]), shortest);
  json["float_nodes"] = float_nodes_json(plan.float_nodes);
  json["preparation"] = static_cast<int>(plan.edition);
  return to_text(json, 2);
}

Plan read_plan(const std::filesystem::path& path, const std::string& model, Log& log) {
  const Json json = read_stored(path, header(model));
  Plan plan;
  std::string where = path.string();
  try {
    require_known_keys(
        json, {"format", "version", "model", "preparation", "target", "quantizers", "matrices", "integer_biases",
               "folded_weights", "row_scaled", "finish", "rescalings", "bias_shifts", "float_nodes"});
    plan.edition = edition_numbered(json.value("preparation", json.at("version") == 1 ? 1 : 2));
    plan.rescalings = read_rescalings(json.value("rescalings", Json::array()));
    plan.bias_shifts = json.value("bias_shifts", BiasShifts{});
    plan.lowerings = read_lowerings(json.value("finish", Json::object()));
    // Version 1 had no target, but only TensorRT's plans did without fusion barriers.
    plan.target = value_named<Target>(json.value("target", plan.lowerings.fusion_barriers ? "cpu" : "tensorrt"));
    plan.integer_biases = json.value("integer_biases", std::vector<std::string>{});
    plan.folded_weights = json.value("folded_weights", std::vector<std::string>{});
    plan.row_scaled = json.value("row_scaled", std::vector<std::string>{});
    for (const Json& node : json.value("float_nodes", Json::array())) {
      plan.float_nodes.push_back({.name = node.at("name").get<std::string>(), .reason = node.value("reason", "")});
    }
    for (const Json& quantizer : json.at("quantizers")) {
      where = fmt::format("{}: quantizer {}", path.string(), plan.quantizers.size());
      plan.quantizers.push_back(read_quantizer(quantizer, log));
    }
    for (const Json& matrix : json.value("matrices", Json::array())) {
      where = fmt::format("{}: matrix {}", path.string(), plan.matrices.size());
      plan.matrices.push_back(read_matrix(matrix));
    }
  } catch (const Json::exception& error) {
    reject("{}: {}.", where, explain(error));
  } catch (const Error& error) {
    reject("{}: {}", where, error.what());
  }
  return plan;
}

}  // namespace onnxquant
