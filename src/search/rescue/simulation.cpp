#include "search/rescue/simulation.h"

#include <Eigen/Core>

#include "model/graph/subgraphs.h"
#include "model/ops/operators.h"
#include "model/passes/passes.h"
#include "quant/emit/emit.h"
#include "quant/formats/quantize_tensor.h"
#include "quant/placement/row_scales.h"
#include "runtime/statistics/kernels.h"
#include "search/trial_judge.h"

namespace onnxquant {
namespace {

std::vector<NoiseSource> sources_with_stored_ranges(const GraphIndex& index, const Plan& plan, bool integer_io) {
  const std::vector<std::vector<const Node*>> users = integer_users(index, plan);
  const auto is_at_the_edge = [&](const Site& site) {
    return site.node.empty() && (!index.producer(site.tensor) || index.is_output(site.tensor));
  };
  HashSet<const Node*> fixed;
  for (std::size_t at = 0; at < users.size(); ++at) {
    if (integer_io && std::ranges::any_of(plan.quantizers[at].sites, is_at_the_edge))
      fixed.insert(users[at].begin(), users[at].end());
  }
  std::vector<NoiseSource> sources;
  for (std::size_t at = 0; at < users.size(); ++at) {
    const bool is_fixed = std::ranges::any_of(users[at], [&](const Node* node) { return fixed.contains(node); });
    if (users[at].empty() || is_fixed) continue;
    sources.push_back({.quantizer = at});
    std::ranges::transform(users[at], std::back_inserter(sources.back().nodes), &Node::name);
  }
  return sources;
}

// The rows of a Conv's input are its steps along the last axis.
void round_rows(std::span<float> values, const Shape& shape, bool is_conv) {
  if (values.empty()) return;
  const auto length = static_cast<Eigen::Index>(shape[shape.size() - (is_conv ? 2 : 1)]);
  const Eigen::Index steps = is_conv ? shape.back() : 1;
  for (float* start = values.data(); start < values.data() + values.size(); start += length * steps) {
    Eigen::Map<Eigen::ArrayXXf> rows(start, steps, length);
    const Eigen::ArrayXf scales = rows.abs().rowwise().maxCoeff().max(least_row_peak) / row_levels;
    rows = (rows.colwise() / scales).rint().colwise() * scales;
  }
}

void round_at_own_range(std::span<float> values, const Shape& /*shape*/) {
  const Extent extent = find_extent(values);
  const Format format = make_format(ElementType::uint8, /*symmetric=*/false);
  if (extent.low <= extent.high)
    round_in_place(values, format, encode_range({std::min(extent.low, 0.0F), std::max(extent.high, 0.0F)}, format));
}

// Gives some readers a copy of a tensor, which can be rounded without the others seeing it. Returns its name.
std::string copy_for(Editor& editor, const std::string& tensor, std::span<const Use> readers) {
  const std::string copy = editor.fresh_name(tensor + "_copy");
  Node node{.op_type = "Sum", .inputs = {tensor}, .outputs = {copy}};
  if (const Node* producer = editor.producer(tensor)) {
    editor.insert_after(*producer, std::move(node));
  } else if (readers.size() == 1 && &editor.graph_of(*readers.front().node) == editor.graph_of(tensor)) {
    // The copy of a weight then lives only while its layer runs.
    editor.insert_before(*readers.front().node, std::move(node));
  } else {
    editor.prepend(*editor.graph_of(tensor), std::move(node));
  }
  for (const Use& use : readers) editor.set_input(*use.node, use.input, copy);
  return copy;
}

// Returns the tensors that must be rounded to simulate a quantizer, each with the tensor of the model that it stands
// for.
std::vector<std::pair<std::string, std::string>> expose(Editor& editor, const Quantizer& quantizer) {
  std::vector<std::pair<std::string, std::string>> exposed;
  std::map<std::string, std::vector<Use>> readers;
  HashSet<std::string> rounded;
  for (const Site& site : quantizer.sites) {
    const Node* producer = editor.producer(site.tensor);
    const Role role = producer ? role_of(*producer) : Role::other;
    const bool only_passes_on = role == Role::moves_values || role == Role::clamps;
    // The result of a Reshape and the like may be its input's memory, which others still read.
    const bool needs_copy = !producer || (role == Role::moves_values && !editor.is_output(site.tensor));
    if (!site.node.empty()) {
      readers[site.tensor].push_back({editor.node_named(site.node), site.input});
    } else if (only_passes_on && rounded.contains(producer->input(0))) {
      // Its values are rounded already.
    } else if (needs_copy) {
      std::ranges::copy(editor.uses(site.tensor), std::back_inserter(readers[site.tensor]));
    } else {
      exposed.emplace_back(site.tensor, site.tensor);
    }
    if (site.node.empty()) rounded.insert(site.tensor);
  }
  for (const auto& [tensor, uses] : readers) exposed.emplace_back(copy_for(editor, tensor, uses), tensor);
  return exposed;
}

}  // namespace

std::vector<NoiseSource> activation_sources(const Candidate& candidate, bool integer_io) {
  const GraphIndex index(candidate.model);
  const Plan& plan = candidate.plan;
  std::vector<NoiseSource> sources = sources_with_stored_ranges(index, plan, integer_io);
  const HashSet<std::string> row_scaled(plan.row_scaled.begin(), plan.row_scaled.end());
  for (const Quantizer& quantizer : plan.quantizers) {
    for (const Site& site : quantizer.is_weight ? quantizer.sites : std::span<const Site>{}) {
      const bool is_dynamic = plan.lowerings.dynamic && has(*index.node_named(site.node), Trait::matmul);
      if (site.input == 1 && (is_dynamic || row_scaled.contains(site.node)))
        sources.push_back({.scales_rows = row_scaled.contains(site.node), .nodes = {site.node}});
    }
  }
  return sources;
}

std::vector<NoiseSource> weight_sources(const Candidate& candidate) {
  std::vector<NoiseSource> sources;
  for (std::size_t at = 0; at < candidate.plan.quantizers.size(); ++at) {
    const Quantizer& quantizer = candidate.plan.quantizers[at];
    if (!quantizer.is_weight) continue;
    sources.push_back({.quantizer = at, .is_weight = true});
    std::ranges::transform(quantizer.sites, std::back_inserter(sources.back().nodes), &Site::node);
  }
  return sources;
}

Simulation::Simulation(const Candidate& candidate, std::span<const NoiseSource> sources, const Samples& repeated,
                       const Executor& executor)
    : executor_(&executor) {
  Model model = executor.final_output ? candidate.model : with_scores_as_outputs(candidate.model);
  SessionOptions options;
  {
    Editor editor(model);
    Plan fixed_part = candidate.plan;
    for (Quantizer& quantizer : fixed_part.quantizers) quantizer.enabled = quantizer.is_weight;
    for (std::size_t at = 0; const auto& [position, is_weight, scales_rows, nodes] : sources) {
      const std::size_t source = at++;
      if (!position) {
        const Use reader{editor.node_named(nodes.front()), 0};
        options.observed.push_back(copy_for(editor, std::string(reader.node->input(0)), {&reader, 1}));
        roundings_.push_back({source, round_at_own_range});
        if (scales_rows)
          roundings_.back().apply = [is_conv = reader.node->is("Conv")](std::span<float> values, const Shape& shape) {
            round_rows(values, shape, is_conv);
          };
        continue;
      }
      const Quantizer& quantizer = candidate.plan.quantizers[*position];
      fixed_part.quantizers[*position].enabled = false;
      for (const auto& [observed, tensor] : expose(editor, quantizer)) {
        options.observed.push_back(observed);
        if (const Tensor* constant = editor.constant(tensor)) {
          // An optimizer would fold the copy of a weight or another constant, which would then be rounded for good.
          options.optimize = false;
          roundings_.push_back(
              {source, [rounded = rounded_weight(*constant, quantizer)](std::span<float> values, const Shape&) {
                 std::ranges::copy(rounded.values<float>(), values.begin());
               }});
        } else {
          roundings_.push_back(
              {source, [format = quantizer.format, encoding = quantizer.encodings.front()](
                           std::span<float> values, const Shape&) { round_in_place(values, format, encoding); }});
        }
      }
    }
    round_weights_in_place(editor, fixed_part);
  }
  drop_dead_nodes(model);
  // The tensors after the scores are gone.
  const GraphIndex index(model);
  for (std::size_t at = options.observed.size(); at-- > 0;) {
    if (index.graph_of(options.observed[at])) continue;
    options.observed.erase(options.observed.begin() + static_cast<std::ptrdiff_t>(at));
    roundings_.erase(roundings_.begin() + static_cast<std::ptrdiff_t>(at));
  }
  // A small model runs faster whole than from the middle of its pieces.
  constexpr std::uint64_t large_bytes = std::uint64_t{16} << 20U;
  constexpr std::size_t pieces = 16;
  const bool is_large = weight_bytes(model) > large_bytes;
  if (is_large) options.most_nodes_whole = (largest_graph(model.graph) / pieces) + 1;
  session_.emplace(executor.load_quantized(model, options));
  if (!is_large) return;
  executor.fold(repeated, "", [&](std::size_t /*position*/, const Feed& feed) {
    return [this, digest = feed_digest(feed), recorded = session_->record(feed)] { checkpoints_[digest] = recorded; };
  });
}

std::vector<Tensor> Simulation::run(const Feed& feed, const NoiseSwitches& switches) const {
  const auto round = [&](std::size_t tensor, std::span<float> values, const Shape& shape) {
    if (switches[roundings_[tensor].source]) roundings_[tensor].apply(values, shape);
  };
  const auto recorded = checkpoints_.empty() ? checkpoints_.end() : checkpoints_.find(feed_digest(feed));
  if (recorded == checkpoints_.end()) return executor_->to_judge(feed, session_->run(feed, round));
  std::vector<std::size_t> changed;
  for (std::size_t tensor = 0; tensor < roundings_.size(); ++tensor) {
    if (switches[roundings_[tensor].source]) changed.push_back(tensor);
  }
  return executor_->to_judge(feed, session_->resume(feed, recorded->second, changed, round));
}

}  // namespace onnxquant
