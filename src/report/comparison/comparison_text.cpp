#include <fmt/ranges.h>

#include <algorithm>

#include "base/formatting/encoding.h"
#include "base/formatting/text.h"
#include "report/comparison/views.h"

namespace onnxquant {
namespace {

template <typename Item, typename Sqnr, typename Cells>
Rows worst_first(std::vector<std::string> header, const std::vector<Item>& items, std::size_t most, const Sqnr& sqnr_of,
                 const Cells& cells) {
  std::vector<const Item*> sorted;
  std::ranges::transform(items, std::back_inserter(sorted), [](const Item& item) { return &item; });
  std::ranges::stable_sort(sorted, {}, [&](const Item* item) { return sqnr_of(*item); });
  Rows rows{std::move(header)};
  for (const Item* item : std::span(sorted).first(std::min(most, sorted.size()))) rows.push_back(cells(*item));
  return rows;
}

std::string cosine_of(const Difference& error) {
  return error.is_floating() ? fmt::format("{:.4f}", error.cosine()) : "";
}

std::string accuracy_text(const Difference& error) {
  return error.is_floating() ? decibels(error.sqnr_db()) : to_string(error.accuracy(""));
}

std::string effect_text(const Comparison& comparison, double sqnr_db) {
  return comparison.goes_by_kl ? fmt::format("{:.5f}", kl_of(sqnr_db)) : decibels(sqnr_db);
}

// Returns a pattern for --exclude-nodes, with a wildcard for each character that such a list cannot hold.
std::string as_pattern(const std::string& name) {
  const bool is_harmless = one_line(name) == name;
  std::string pattern = name;
  for (char& c : pattern) {
    const bool is_outer_space = c == ' ' && (&c == &pattern.front() || &c == &pattern.back());
    if (c == ',' || is_outer_space || (!is_harmless && (c < ' ' || c > '~'))) c = '*';
  }
  return pattern;
}

std::string fusion_remark(const Comparison& comparison) {
  const auto gap = [](const Comparison::Output& output) {
    return std::abs(output.as_written.sqnr_db() - output.fused_on_those.sqnr_db());
  };
  const Comparison::Output& output = *std::ranges::max_element(comparison.outputs, {}, gap);
  std::string text =
      fmt::format("The fused run differs from the model as written: '{}' has {} dB fused, and {} dB as written.",
                  output.name, decibels(output.fused_on_those.sqnr_db()), decibels(output.as_written.sqnr_db()));
  if (output.fused_on_those.sqnr_db() > output.as_written.sqnr_db())
    return text + " This runtime skips roundings that another may make.";
  return text + (comparison.may_saturate
                     ? " Full-range int8 weights saturate on x86 CPUs without VNNI; try --reduce-range."
                     : " The column 'own, fused' shows the nodes. MatMulNBits does this, since it rounds its input to "
                       "8 bits.");
}

std::string section(std::string_view title, std::size_t total, const Rows& rows, std::string_view sides) {
  if (total == 0) return "";
  return fmt::format("\n{}{}:\n{}", title,
                     rows.size() - 1 < total ? fmt::format(", the worst {} of {}", rows.size() - 1, total) : "",
                     aligned(rows, sides));
}

}  // namespace

std::string decibels(double sqnr_db) { return sqnr_db >= sqnr_limit_db ? "exact" : fmt::format("{:.1f}", sqnr_db); }

Rows output_rows(const Comparison& comparison, std::size_t most) {
  return worst_first(
      {"dB", "cosine", "output"}, comparison.outputs, most, [](const auto& output) { return output.fused.sqnr_db(); },
      [](const auto& output) {
        return std::vector{accuracy_text(output.fused), cosine_of(output.fused), output.name};
      });
}

Rows tensor_rows(const Comparison& comparison, std::size_t most) {
  return worst_first(
      {"dB", "cosine", "clipped", "tensor", "from node"}, comparison.tensors, most,
      [](const auto& tensor) { return tensor.error.sqnr_db(); },
      [](const auto& tensor) {
        return std::vector{accuracy_text(tensor.error), cosine_of(tensor.error),
                           tensor.range ? fmt::format("{:.3f}%", 100 * tensor.clipped_share()) : "", tensor.name,
                           tensor.node};
      });
}

Rows weight_rows(const Comparison& comparison, std::size_t most) {
  return worst_first(
      {"dB", "weight", "of node"}, comparison.weights, most, [](const auto& weight) { return weight.error.sqnr_db(); },
      [](const auto& weight) { return std::vector{accuracy_text(weight.error), weight.name, weight.node}; });
}

Rows node_rows(const Comparison& comparison, std::size_t most) {
  std::vector<std::string> header{comparison.goes_by_kl ? "effect, KL" : "effect", "own", "inherited", "operator",
                                  "node"};
  if (comparison.fusion_differs) header.insert(header.begin() + 2, "own, fused");
  return worst_first(
      header, comparison.nodes, most, [](const auto& node) { return node.effect_db; },
      [&](const auto& node) {
        std::vector cells{effect_text(comparison, node.effect_db), decibels(node.own_db), decibels(node.inherited_db),
                          node.op_type, node.name};
        if (node.fused_own_db) cells.insert(cells.begin() + 2, decibels(*node.fused_own_db));
        return cells;
      });
}

std::vector<std::string> remarks(const Comparison& comparison) {
  std::vector<std::string> sentences;
  if (comparison.final_db) {
    sentences.push_back(
        fmt::format(comparison.goes_by_kl
                        ? fmt::runtime("The KL divergence of the next token is {}, and the nodes are ranked by it.")
                        : fmt::runtime("The tokens' probabilities have {} dB, and the nodes are ranked by that."),
                    effect_text(comparison, *comparison.final_db)));
  }
  if (const auto& top1 = comparison.top1) {
    sentences.push_back(fmt::format("Top-1 on {}: {:.2f}% float, {:.2f}% quantized; the models agree on {:.2f}%.",
                                    counted(top1->labelled, "label"), 100 * top1->reference(), 100 * top1->quantized(),
                                    100 * top1->agreement()));
  }
  if (!comparison.fused_failure.empty())
    sentences.push_back("The quantized model runs only as written, with fusions off. " + comparison.fused_failure);
  if (comparison.fusion_differs) sentences.push_back(fusion_remark(comparison));
  return sentences;
}

std::string suggestion_sentence(const Comparison& comparison) {
  const auto& [nodes, before_db, after_db] = comparison.suggestion;
  if (nodes.empty() && !comparison.nodes.empty())
    return "The outputs are all but exact on these samples, so there is nothing to exclude.";
  if (nodes.empty()) return "No node was found with an error of its own, so there is nothing to exclude.";
  const bool has_readers = std::ranges::any_of(nodes, [&](const std::string& name) {
    return std::ranges::count(comparison.nodes, name, &Comparison::Suspect::name) == 0;
  });
  const std::string these = nodes.size() == 1
                                ? "this node"
                                : fmt::format("these {} nodes{}", nodes.size(),
                                              has_readers ? " (the worst, and those that only round values)" : "");
  if (after_db < before_db + 1)
    return fmt::format(
        "The error is spread widely, so try --target cpu or wider types first. Leaving {} in float gains under 1 dB:",
        these);
  return fmt::format("Leaving {} in float should take the hardest samples from about {} to {} {}:", these,
                     effect_text(comparison, before_db), effect_text(comparison, after_db),
                     comparison.goes_by_kl ? "of KL divergence" : "dB");
}

std::string suggestion_flag(const Comparison& comparison) {
  std::vector<std::string> patterns;
  std::ranges::transform(comparison.suggestion.nodes, std::back_inserter(patterns), as_pattern);
  return patterns.empty() ? "" : "--exclude-nodes " + shell_word(fmt::to_string(fmt::join(patterns, ",")));
}

std::string comparison_text(const Comparison& comparison, const std::string& samples, std::size_t most_rows) {
  std::string text =
      section("Outputs on " + samples, comparison.outputs.size(), output_rows(comparison, most_rows), "rrl").substr(1);
  for (const std::string& remark : remarks(comparison)) text += one_line(remark) + '\n';
  text += section("Tensors", comparison.tensors.size(), tensor_rows(comparison, most_rows), "rrrll");
  text += section("Weights", comparison.weights.size(), weight_rows(comparison, most_rows), "rll");
  text += section(
      comparison.final_db ? "Nodes by their effect on the tokens" : "Nodes by their effect on the outputs, in dB",
      comparison.nodes.size(), node_rows(comparison, most_rows), comparison.fusion_differs ? "rrrrll" : "rrrll");
  if (!comparison.nodes.empty())
    text += "  effect: with this node alone quantized; own: its result from exact inputs; inherited: its input\n";
  text += '\n' + suggestion_sentence(comparison) + '\n';
  return comparison.suggestion.nodes.empty() ? text : text + suggestion_flag(comparison) + '\n';
}

}  // namespace onnxquant
