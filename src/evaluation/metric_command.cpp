#include "evaluation/metric_command.h"

#include "base/error.h"
#include "base/formatting/text.h"
#include "model/graph/save.h"
#include "runtime/applications/hook_site.h"

namespace onnxquant {
namespace {

bool has_shell_syntax(std::span<const std::string> words) {
  const auto is_operator = [](const std::string& word) {
    return word == "|" || word == "&&" || word == "<" || word == ">";
  };
  return words.front().find('=') != std::string::npos || std::ranges::any_of(words, is_operator);
}

}  // namespace

std::optional<double> parse_metric(std::string_view output) {
  output = trim(output);
  std::string_view line = output.substr(output.find_last_of("\r\n") + 1);
  if (line.ends_with('%')) line.remove_suffix(1);
  const auto number = parse_number<double>(trim(line));
  return number && std::isfinite(*number) ? number : std::nullopt;
}

MetricCommand::MetricCommand(Settings settings, std::span<const std::filesystem::path> sources, Log& log)
    : settings_(std::move(settings)), log_(&log) {
  for (const std::filesystem::path& source : sources) identities_.push_back(hook::identity_of_file(source));
  of_float_ = with_context("--metric-command, on the float models", [&] { return run({}); });
  std::vector<std::string> unloaded;
  for (std::size_t at = 0; at < sources.size(); ++at) {
    if (!loads(at)) unloaded.push_back(sources[at].string());
  }
  if (unloaded.size() == sources.size())
    fail("--metric-command was not seen to run {}, so it cannot judge the result.\n{}", quoted_list(unloaded),
         unseen_applications);
  if (!unloaded.empty())
    log.warn("--metric-command does not run {}, and so says nothing of that.", quoted_list(unloaded));
}

double MetricCommand::run(std::span<const Model* const> results) {
  // Runs are counted only while they are sampled.
  const HookSite site({.samples = 1});
  std::set<std::uint64_t> replaced;
  for (std::size_t at = 0; at < results.size(); ++at) {
    if (!results[at] || !loads(at)) continue;
    const std::filesystem::path path = site.folder() / fmt::format("result_{}.onnx", at);
    write_atomically(model_files(*results[at], path, needs_sidecar(*results[at])));
    site.replace(identities_[at], path);
    replaced.insert(identities_[at]);
  }
  log_->progress("Running --metric-command", 0, 1);
  const ProcessResult ended = run_process(settings_.words, settings_.timeout_seconds, site.variables());
  log_->progress("Running --metric-command", 1, 1);
  ++runs_;
  const std::string_view hint =
      has_shell_syntax(settings_.words) ? "\nIt runs without a shell. For pipes and variables, wrap it in sh -c." : "";
  if (ended.status != 0) {
    fail("'{}' {}.{}{}", settings_.words[0], ended.how, with_last_line(ended.err),
         ended.took_too_long ? " See --metric-timeout." : hint);
  }
  const auto value = parse_metric(ended.out);
  if (!value)
    fail("'{}' must print a number alone on its last line.{}{}", settings_.words[0],
         ended.out.empty() ? " It printed nothing." : with_last_line(ended.out), hint);

  const std::vector<HookSite::Seen> models = site.models();
  for (const HookSite::Seen& seen : models) {
    if (results.empty() && seen.runs > 0) loaded_.insert(seen.identity);
    if (replaced.contains(seen.identity) && !seen.is_replaced && !seen.obstacle.empty())
      fail("{} cannot be replaced, since {}.", seen.name(), seen.obstacle);
  }
  // A program that keeps its answers, or its optimized models, would give the float models' figure again.
  const auto has_run_result = [](const HookSite::Seen& seen) { return seen.is_replaced && seen.runs > 0; };
  if (!replaced.empty() && std::ranges::none_of(models, has_run_result))
    fail("it no longer runs the models, so its figure is not that of the results. Does it keep a cache?");
  log_->step("--metric-command gives {} with {} replaced", *value, counted(replaced.size(), "model"));
  return *value;
}

TaskMetric MetricCommand::measure(std::span<const Model* const> results) {
  const bool replaces_any = std::ranges::any_of(results, [](const Model* result) { return result != nullptr; });
  const double value =
      replaces_any ? with_context("--metric-command, on the results", [&] { return run(results); }) : of_float_;
  return {.row = &command_metric(settings_.lower_is_better),
          .value = {of_float_, value},
          .has_labels = true,
          .count = runs_};
}

}  // namespace onnxquant
