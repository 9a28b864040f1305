#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/formatting/encoding.h"
#include "base/formatting/tables.h"
#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "model/tensor/convert.h"
#include "report/printing/outline.h"

namespace onnxquant {
namespace {

constexpr std::size_t shown_values = 10;

std::string section(std::string_view title, const Rows& rows, std::string_view sides) {
  return rows.empty() ? "" : fmt::format("{}:\n{}", title, aligned(rows, sides));
}

std::string io_section(std::string_view title, std::span<const Outline::Value> infos) {
  Rows rows;
  for (const auto& [name, type, shape] : infos) rows.push_back({name, type, shape ? to_string(*shape) : ""});
  return section(title, rows, "lll");
}

Rows by_falling_count(const Outline::Counts& counts) {
  std::vector<std::pair<std::string, std::size_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& entry) { return entry.second; });
  Rows rows;
  for (const auto& [name, count] : sorted) rows.push_back({std::to_string(count), name});
  return rows;
}

std::uint64_t sidecar_bytes(const Outline& outline) {
  std::uint64_t sum = 0;
  for (const auto& [name, bytes] : outline.sidecars) sum += bytes;
  return sum;
}

struct Digest {
  std::vector<std::string> first;
  std::size_t finite = 0;
  std::size_t non_finite = 0;
  double low = 0;
  double high = 0;
  double mean = 0;
};

Digest digest_of(const Tensor& tensor) {
  Digest digest;
  for (const std::string& text : tensor.strings().first(std::min(tensor.strings().size(), shown_values)))
    digest.first.push_back(fmt::format("\"{:.40}\"", text));
  if (tensor.type() == ElementType::string) return digest;
  if (traits(tensor.type()).kind == NumberKind::complex) {
    const std::vector<double> parts = to_doubles(tensor);
    for (std::size_t at = 0; at < std::min(tensor.size(), shown_values); ++at)
      digest.first.push_back(fmt::format("{:.6g}{:+.6g}i", parts[2 * at], parts[(2 * at) + 1]));
    return digest;
  }
  for (const double value : to_doubles(tensor)) {
    if (digest.first.size() < shown_values)
      digest.first.push_back(is_integer(tensor.type()) ? fmt::format("{:.0f}", value) : fmt::format("{:.6g}", value));
    if (!std::isfinite(value)) {
      ++digest.non_finite;
      continue;
    }
    digest.low = digest.finite == 0 ? value : std::min(digest.low, value);
    digest.high = digest.finite == 0 ? value : std::max(digest.high, value);
    digest.mean += (value - digest.mean) / static_cast<double>(++digest.finite);
  }
  return digest;
}

std::string tensors_text(const Outline& outline) {
  std::string text;
  for (const auto& [info, values] : outline.tensors) {
    text += one_line(fmt::format("Tensor{}{}: {} {}", info.name.empty() ? "" : " ", info.name, info.type,
                                 to_string(*info.shape))) +
            '\n';
    if (!values) continue;
    const Digest digest = digest_of(*values);
    text += one_line(fmt::format("  Values: {}{}", fmt::join(digest.first, ", "),
                                 values->size() > shown_values ? ", ..." : "")) +
            '\n';
    if (digest.finite > 0)
      text += fmt::format("  From {:.6g} to {:.6g}, mean {:.6g}\n", digest.low, digest.high, digest.mean);
    if (digest.non_finite > 0) text += fmt::format("  NaN or infinite: {}\n", digest.non_finite);
  }
  return text;
}

std::string quantization_text(const Outline& outline) {
  const auto is_float = [](const auto& entry) { return entry.first == "float32" || entry.first == "float64"; };
  const bool has_none = outline.quantized_activations.empty() && std::ranges::all_of(outline.weighted_nodes, is_float);
  return section("Nodes with weights, by how those are stored", by_falling_count(outline.weighted_nodes), "rl") +
         section("Quantized activations", by_falling_count(outline.quantized_activations), "rl") +
         (has_none ? "Nothing is quantized.\n" : "");
}

Json value_info_json(const Outline::Value& info) {
  Json shape = info.shape ? Json::array() : Json();
  for (const Dim& dim : info.shape.value_or(std::vector<Dim>{})) {
    const Json name = dim.name.empty() ? Json() : Json(dim.name);
    shape.push_back(dim.is_fixed() ? Json(dim.size) : name);
  }
  return {{"name", info.name}, {"type", info.type.empty() ? Json() : Json(info.type)}, {"shape", shape}};
}

Json tensor_json(const Outline::Data& data) {
  Json json = value_info_json(data.info);
  if (!data.values) return json;
  const Digest digest = digest_of(*data.values);
  json["non_finite"] = digest.non_finite;
  if (digest.finite > 0) json.update({{"min", digest.low}, {"max", digest.high}, {"mean", digest.mean}});
  return json;
}

}  // namespace

std::string io_text(std::string_view title, std::span<const ValueInfo> infos) {
  std::vector<Outline::Value> described;
  for (const auto& [name, type, rest] : infos)
    described.push_back(
        {name, type.element == ElementType::undefined ? "no tensor" : std::string(name_of(type.element)), type.shape});
  return io_section(title, described);
}

std::string summary_text(const Outline& outline, std::uint64_t file_bytes) {
  std::string text = fmt::format("Kind: {}\n", name_of(outline.kind));
  const auto add = [&](std::string_view label, std::string_view value) {
    if (!trim(value).empty()) text += fmt::format("{}: {}\n", label, one_line(trim(value)));
  };
  add("Name", outline.name);
  add("Producer", outline.producer);
  add("IR version", outline.ir_version > 0 ? std::to_string(outline.ir_version) : "");
  std::vector<std::string> opsets;
  opsets.reserve(outline.opsets.size());
  for (const auto& [domain, version] : outline.opsets) opsets.push_back(fmt::format("{} {}", domain, version));
  add("Opsets", fmt::to_string(fmt::join(opsets, ", ")));
  add("Size", byte_size(file_bytes + sidecar_bytes(outline)));
  for (const auto& [name, bytes] : outline.sidecars)
    add("External data", fmt::format("{} ({})", name, byte_size(bytes)));
  if (outline.kind == ProtoKind::sequence) add("Tensors", std::to_string(outline.tensors.size()));
  if (outline.kind == ProtoKind::sequence || outline.kind == ProtoKind::tensor) return text + tensors_text(outline);

  add("Functions", fmt::to_string(fmt::join(outline.functions, ", ")));
  Rows metadata;
  for (const auto& [key, value] : outline.metadata)
    metadata.push_back({key, fmt::format("{:.80}{}", value, value.size() > 80 ? "..." : "")});
  Rows weights;
  for (const auto& [type, stock] : outline.weights)
    weights.push_back({type, counted(stock.tensors, "tensor"), counted(stock.values, "value"), byte_size(stock.bytes)});
  std::size_t nodes = 0;
  for (const auto& [type, count] : outline.operators) nodes += count;
  return text + section("Metadata", metadata, "ll") + io_section("Inputs", outline.inputs) +
         io_section("Outputs", outline.outputs) +
         section(fmt::format("Operators ({})", counted(nodes, "node")), by_falling_count(outline.operators), "rl") +
         section("Constants", weights, "lrrr") + quantization_text(outline);
}

std::string nodes_text(const Outline& outline) {
  std::string text = tensors_text(outline);
  for (const Outline::Operation& node : outline.nodes) {
    text += one_line(
        fmt::format("{:{}}{}{}{} = {}({}){}{}", "", 2 * node.depth, node.scope.empty() ? "" : node.scope + ": ",
                    node.name.empty() ? "" : '[' + node.name + "] ", fmt::join(node.outputs, ", "), node.op_type,
                    fmt::join(node.inputs, ", "), node.attributes.empty() ? "" : " ", fmt::join(node.attributes, " ")));
    text += '\n';
  }
  return text;
}

std::string json_text(const Outline& outline, std::uint64_t file_bytes) {
  Json json{{"kind", name_of(outline.kind)},
            {"name", outline.name},
            {"producer", trim(outline.producer)},
            {"ir_version", outline.ir_version},
            {"inputs", Json::array()},
            {"outputs", Json::array()},
            {"opsets", outline.opsets},
            {"operators", outline.operators},
            {"functions", outline.functions},
            {"metadata", outline.metadata},
            {"size_bytes", file_bytes + sidecar_bytes(outline)},
            {"external_data", outline.sidecars},
            {"constants", Json::object()},
            {"weighted_nodes", outline.weighted_nodes},
            {"quantized_activations", outline.quantized_activations},
            {"tensors", Json::array()}};
  for (const Outline::Value& info : outline.inputs) json["inputs"].push_back(value_info_json(info));
  for (const Outline::Value& info : outline.outputs) json["outputs"].push_back(value_info_json(info));
  for (const Outline::Data& data : outline.tensors) json["tensors"].push_back(tensor_json(data));
  for (const auto& [type, stock] : outline.weights)
    json["constants"][type] = {{"tensors", stock.tensors}, {"values", stock.values}, {"bytes", stock.bytes}};
  return to_text(json, 2);
}

}  // namespace onnxquant
