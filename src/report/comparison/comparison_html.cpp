#include <algorithm>

#include "base/formatting/text.h"
#include "report/comparison/views.h"

namespace onnxquant {
namespace {

constexpr std::size_t first_rows = 10;
constexpr std::size_t first_histograms = 6;
constexpr std::size_t most_histograms = 300;

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1f2430; --faint: #667085; --grid: #e3e6eb; --paper: #fff; --total: #2563a8; --own: #d9730d; --range: #e8f1fb }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ef; --faint: #98a2b3; --grid: #333a47; --paper: #161a22; --total: #6aa7ee; --range: #1e2b3d } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1000px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.4em } h2 { font-size: 1.1em; margin: 1.8em 0 .3em }
.note, summary, th, figcaption small { color: var(--faint) } .note { margin: 0 0 .6em } summary { cursor: pointer; margin: .5em 0 }
pre { background: var(--range); padding: .7em; white-space: pre-wrap; user-select: all }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 14px }
th, td { text-align: left; padding: .2em .8em; border-bottom: 1px solid var(--grid) } .r { text-align: right; white-space: nowrap }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(280px, 1fr)); gap: 1em 1.5em; align-items: end }
figure { margin: 0; font-size: 13px } svg { width: 100%; display: block } svg text { font-size: 11px; fill: var(--faint) }
.rank text { fill: #fff; font-weight: bold; pointer-events: none } .grid { stroke: var(--grid) } .edge { stroke: var(--ink); stroke-dasharray: 3 2 }
polyline { fill: none; stroke: var(--total); stroke-width: 1.2 } .range { fill: var(--range) }
.total { fill: var(--total); color: var(--total) } .own { fill: var(--own); color: var(--own) }
</style>
)";

// The first `numbers` columns are right-aligned.
std::string table(const Rows& rows, std::size_t numbers) {
  std::string html = "<table>\n";
  for (const auto& row : rows) {
    html += "<tr>";
    for (std::size_t at = 0; at < row.size(); ++at) {
      html += fmt::format("<{0}{1}>{2}</{0}>", &row == &rows.front() ? "th" : "td", at < numbers ? R"( class="r")" : "",
                          html_text(row[at]));
    }
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

std::string heading(std::string_view title, std::string_view note) {
  return fmt::format("<h2>{}</h2>\n<p class=\"note\">{}</p>\n", title, note);
}

std::string folded(std::string_view summary, const std::string& html) {
  return fmt::format("<details><summary>{}</summary>\n{}</details>\n", summary, html);
}

std::string long_table(const Comparison& comparison, Rows (*rows_of)(const Comparison&, std::size_t),
                       std::size_t numbers) {
  const Rows all = rows_of(comparison, std::numeric_limits<std::size_t>::max());
  return table(rows_of(comparison, first_rows), numbers) +
         (all.size() > first_rows + 1 ? folded(fmt::format("All {}", all.size() - 1), table(all, numbers)) : "");
}

std::string figures(std::span<const Comparison::Activation* const> tensors) {
  std::string html = R"(<div class="figures">)";
  for (const Comparison::Activation* tensor : tensors) {
    html += fmt::format(
        "<figure><figcaption>{} <small>{}<br>{:.3g} to {:.3g}; {:.3f}% clipped; {} "
        "dB</small></figcaption>{}</figure>\n",
        html_text(tensor->name), tensor->node.empty() ? "input" : "from " + html_text(tensor->node), tensor->range->low,
        tensor->range->high, 100 * tensor->clipped_share(), decibels(tensor->error.sqnr_db()),
        histogram_with_range(*tensor));
  }
  return html + "</div>\n";
}

// Returns the histograms, starting with the tensors that the most harmful nodes read and write.
std::string histograms(const Comparison& comparison) {
  std::map<std::string_view, std::size_t> ranks;
  for (const Comparison::Suspect& node : comparison.nodes) {
    ranks.try_emplace(node.tensor, ranks.size());
    for (const std::string& input : node.inputs) ranks.try_emplace(input, ranks.size());
  }
  std::vector<const Comparison::Activation*> tensors;
  for (const Comparison::Activation& tensor : comparison.tensors) {
    ranks.try_emplace(tensor.name, ranks.size());
    if (tensor.range) tensors.push_back(&tensor);
  }
  if (tensors.empty()) return "";
  std::ranges::sort(tensors, {}, [&](const auto* tensor) { return ranks.at(tensor->name); });
  tensors.resize(std::min(tensors.size(), most_histograms));
  const std::size_t first = std::min(tensors.size(), first_histograms);
  return heading(
             "Values and ranges",
             R"(The float model's values around the worst layers, counted on a log scale. The shaded band is the chosen range, and <b class="own">orange</b> values are clipped.)") +
         figures(std::span(tensors).first(first)) +
         (tensors.size() > first
              ? folded(fmt::format("{} more", tensors.size() - first), figures(std::span(tensors).subspan(first)))
              : "");
}

}  // namespace

std::string comparison_html(const Comparison& comparison, const std::string& title, const std::string& samples,
                            std::span<const std::string> warnings) {
  std::string html = fmt::format("{0}<title>{1}</title>\n<h1>{1}</h1>\n", head, html_text(title));
  for (const std::string& warning : warnings) html += fmt::format("<p class=\"own\">{}</p>\n", html_text(warning));
  html += heading("Outputs", fmt::format("SQNR on {}, with ONNX Runtime's fusions. Higher is more accurate.", samples));
  html += long_table(comparison, output_rows, 2);
  for (const std::string& remark : remarks(comparison)) html += fmt::format("<p>{}</p>\n", html_text(remark));
  html += fmt::format("<p>{}</p>\n", html_text(suggestion_sentence(comparison)));
  if (!comparison.suggestion.nodes.empty())
    html += fmt::format("<pre>{}</pre>\n", html_text(suggestion_flag(comparison)));

  if (!comparison.tensors.empty()) {
    html += heading(
        "Error along the graph",
        R"(<b class="total">Each tensor</b> with all the error that it has gathered, and <b class="own">each node's own</b> error, with the five most harmful numbered. Point at a dot for its name.)");
    html += error_along_graph(comparison);
  }
  if (!comparison.nodes.empty()) {
    html += heading("Worst layers",
                    "In dB, unless the heading says KL. Effect: the tokens, or else the worst output, with this node "
                    "alone quantized. Own: its result from exact "
                    "inputs. Inherited: its input in the quantized model.");
    html += long_table(comparison, node_rows, comparison.fusion_differs ? 4 : 3);
  }
  html += histograms(comparison);
  if (!comparison.weights.empty())
    html += heading("Weights", "As stored, against the float ones.") + long_table(comparison, weight_rows, 1);
  if (!comparison.tensors.empty()) {
    html += heading("Tensors", fmt::format("As written, on {}.", counted(comparison.tensor_samples, "sample"))) +
            long_table(comparison, tensor_rows, 3);
  }
  return html + "</html>\n";
}

}  // namespace onnxquant
