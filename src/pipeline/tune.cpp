#include "pipeline/tune.h"

#include <algorithm>

#include "algorithms/bias_correction.h"
#include "graph/load.h"
#include "ops/lineage.h"
#include "ops/roles.h"
#include "passes/prepare.h"
#include "pipeline/tuning_bench.h"
#include "quant/plan_file.h"
#include "support/error.h"
#include "support/process.h"
#include "support/text.h"
#include "tuning/tuning_files.h"

namespace onnxquant {
namespace {

constexpr std::size_t search_samples = 16;
constexpr double default_timeout_seconds = 600;

// The regions of a model, with what can be done to each.
struct Space {
  RegionMap map;
  std::vector<std::vector<InsertionPoint>> points;
};

Space space_of(Planner& planner, const Plan& untuned) {
  const GraphIndex& index = planner.index();
  std::set<std::string> weighted;
  const SiteMap sites(untuned);
  for (const Node* node : all_nodes(index.model().graph)) {
    if (const auto layout = weight_layout(index, *node); layout && sites.at_input(*node, layout->weight))
      weighted.insert(node->name);
  }
  TensorSizes sizes;
  const Statistics& statistics = planner.calibration().of(float_activations(index));
  for (const auto& [name, seen] : statistics.tensors)
    sizes[name] = static_cast<double>(seen.count) / static_cast<double>(statistics.samples);
  Space space{.map = find_regions(index, weighted, sizes)};
  const auto exact = find_exact_tensors(index);
  for (const Leaf& leaf : space.map.leaves) space.points.push_back(insertion_points(index, leaf, sizes, exact));
  return space;
}

std::vector<Treatment> treatments_for(const Recipe& recipe) {
  const auto& activation = recipe.placement->activation;
  std::vector treatments{Treatment::usual};
  const bool has_integers = activation && is_integer(activation->type);
  if (has_integers && traits(activation->type).bits == 8 && recipe.target->precisions.contains(Precision::w8a16))
    treatments.push_back(Treatment::wide);
  if (has_integers && recipe.target->restores_weights) treatments.push_back(Treatment::weights);
  return treatments;
}

Assignment read_baseline(const std::filesystem::path& path, const Space& space, const PlacementRules& rules,
                         std::span<const Treatment> allowed, Log& log) {
  Model model = load_model(path).model;
  normalize(model);
  const GraphIndex index(model);
  Assignment assignment;
  std::vector<std::string> absent;
  for (std::size_t at = 0; at < space.map.leaves.size(); ++at) {
    const auto found = treatment_in(index, space.map.leaves[at], space.points[at], rules);
    if (!found) absent.push_back(space.map.leaves[at].weighted->name);
    assignment += static_cast<char>(found && std::ranges::count(allowed, *found) > 0 ? *found : Treatment::none);
  }
  if (!absent.empty() && absent.size() == assignment.size())
    reject("--baseline: '{}' has none of this model's nodes, such as '{}'.", path.string(), absent[0]);
  if (!absent.empty())
    log.warn("--baseline: '{}' lacks {}, which start in float.", path.string(), quoted_list(absent, 3));
  return assignment;
}

// Calls `visit(the key of the search, the hash of the scheme)` for each pattern and treatment.
template <typename Visit>
void for_each_scheme(const Space& space, const SearchOptions& options, const PlacementRules& rules,
                     const Visit& visit) {
  for (std::size_t at = 0; at < space.map.leaves.size(); ++at) {
    for (const Treatment treatment : options.treatments)
      visit(std::pair(space.map.leaves[at].signature, treatment), Scheme(space.points[at], treatment, rules).hash());
  }
}

// Kernels differ by the signs and scales of formats too, which a scheme does not hold.
std::string cache_section(const Clock& clock, const Recipe& recipe) {
  const PlacementRules& rules = *recipe.placement;
  return fmt::format(
      "{}; {} {} {} {} {} {}", clock.hardware(), recipe.target->name, name_of(rules.weight.type),
      rules.weight.symmetric ? "symmetric" : "asymmetric", rules.per_channel ? "per-channel" : "per-tensor",
      rules.block_size,
      rules.activation ? name_of(rules.activation->type) : (recipe.finish.dynamic ? "dynamic" : "float"));
}

// The shifts of the untuned model do not fit another placement, so the winner gets its own, where those help.
void correct_winner(Planner& planner, const TuningBench& bench, const Assessor& searching, const Assessor& confirming,
                    Ingredients& ingredients, TradeOff& trade_off) {
  const Draft draft = planner.draft(ingredients);
  Ingredients corrected = ingredients;
  corrected.bias_shifts =
      correct_biases(draft.model, draft.plan, evenly_spaced(planner.calibration().samples(), search_samples),
                     planner.calibration().runner());
  if (corrected.bias_shifts.empty() ||
      bench.assess(searching, corrected).safe_db <= bench.assess(searching, ingredients).safe_db)
    return;
  const Quality confirmed = bench.assess(confirming, corrected);
  if (trade_off.bar.load(confirmed) > trade_off.bar.load(trade_off.confirmed)) return;
  ingredients = std::move(corrected);
  trade_off.confirmed = confirmed;
}

}  // namespace

void settle_tuning(Job& job) {
  if (job.min_sqnr && job.max_drop) reject("--min-sqnr cannot go with --max-drop: there is one bar. Leave one out.");
  if (job.max_drop.has_value() == job.labels.empty()) reject("--max-drop and --labels need each other.");
  if (job.precision == Precision::fp16 || job.precision == Precision::w4a16 || job.fp8_form == Fp8Form::gemm) {
    reject("tune cannot go with float16 or --fp8-form gemm, which are no placement of Q/DQ nodes.");
  }
  if (!job.labels.empty() && !job.eval_data.empty())
    reject("--labels cannot go with --eval-data: they belong to --data, of which a part is held back.");
  if (!job.latency_command.empty()) {
    const auto words =
        with_context("Invalid value for '--latency-command'", [&] { return split_command(job.latency_command); });
    if (words.empty() || job.latency_command.find("{}") == std::string::npos)
      reject("Invalid value for '--latency-command': it needs a {{}} where the model's file goes.");
  }
  job.tunes = true;
  job.verify = true;
  job.target = job.target.value_or(Target::cpu);
  if (!job.max_drop) job.min_sqnr = job.min_sqnr.value_or(20);
}

TradeOff tune(Planner& planner, Ingredients& ingredients, const Job& job, const TuningInputs& inputs) {
  const Runner runner = planner.calibration().runner();
  if (job.target != Target::cpu && job.latency_command.empty())
    runner.log->warn(
        "The times are ONNX Runtime's on this processor, and say little about the target. See --latency-command.");
  const Model& prepared = planner.index().model();
  const Ingredients untuned = ingredients;
  const Plan untuned_plan = planner.draft(untuned).plan;
  const Space space = space_of(planner, untuned_plan);

  const auto labels = job.labels.empty() ? std::nullopt : std::optional(Labels(job.labels, job.data, job.text_column));
  const Samples& samples = planner.calibration().samples();
  const Assessor searching(prepared, labels ? samples : evenly_spaced(samples, search_samples),
                           labels ? &*labels : nullptr, runner.threads);
  const Assessor confirming(prepared, inputs.held_out, labels ? &*labels : nullptr, runner.threads);
  const auto clock = job.latency_command.empty()
                         ? runtime_clock(*inputs.source, searching.judge().feed(0), *job.timing_threads)
                         : command_clock(*inputs.source, split_command(job.latency_command),
                                         job.latency_timeout.value_or(default_timeout_seconds));
  const std::string section = cache_section(*clock, planner.recipe());

  SearchOptions options{.bar = {job.min_sqnr, job.max_drop}, .treatments = treatments_for(planner.recipe())};
  if (!job.baseline.empty())
    options.baseline = read_baseline(job.baseline, space, untuned.rules, options.treatments, *runner.log);
  if (!job.state.empty()) {
    const StateKey key{inputs.identity, stable_hash(plan_text(untuned_plan, section + job.labels)),
                       space.map.leaves.size()};
    options.earlier = read_state(job.state, key);
    options.keep = [&job, key](const Measurements& measurements) { write_state(job.state, key, measurements); };
  }
  if (!job.pattern_cache.empty()) {
    const CachedCosts cached = read_pattern_cache(job.pattern_cache, section);
    if (!cached.empty() && job.latency_command.empty()) clock->time({}, 1);
    for_each_scheme(space, options, untuned.rules, [&](const auto& key, const std::string& scheme) {
      if (cached.contains(key.first) && cached.at(key.first).contains(scheme))
        options.known[key] = cached.at(key.first).at(scheme) / clock->reference_ms();
    });
    runner.log->step("The pattern cache knows {}", counted(options.known.size(), "scheme"));
  }

  TuningBench bench({&planner, &space.map, &untuned, &searching, &confirming, clock.get()}, inputs.start,
                    job.time_limit);
  const SearchResult result = search(space.map, options, bench, *runner.log);
  if (!job.pattern_cache.empty()) {
    CachedCosts found;
    for_each_scheme(space, options, untuned.rules, [&](const auto& key, const std::string& scheme) {
      // What a search that was cut short believes is mostly its first guess.
      if (result.costs.contains(key) && result.timed_all_patterns)
        found[key.first][scheme] = result.costs.at(key) * clock->reference_ms();
    });
    add_to_pattern_cache(job.pattern_cache, section, found);
  }

  TradeOff trade_off = make_trade_off(space.map, options, result, clock->reference_ms());
  trade_off.confirmation_samples = confirming.judge().size();
  ingredients = bench.ingredients_of(result.chosen);
  if (ingredients.treatments && !untuned.bias_shifts.empty() && bench.time_spent() < 0.95)
    correct_winner(planner, bench, searching, confirming, ingredients, trade_off);
  return trade_off;
}

}  // namespace onnxquant
