#include "search/tuner/tune.h"

#include "base/os/process.h"
#include "model/ops/lineage.h"
#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "model/passes/prepare.h"
#include "quant/algorithms/bias_correction.h"
#include "search/tuner/tuning_bench.h"
#include "search/tuner/tuning_files.h"

namespace onnxquant {
namespace {

constexpr std::size_t search_samples = 16;
constexpr double default_timeout_seconds = 600;

// The search space: a model's regions, and the insertion points of each leaf.
struct Space {
  RegionMap map;
  std::vector<std::vector<InsertionPoint>> points;
};

Space space_of(const PlanInputs& untuned) {
  const GraphIndex& index = *untuned.prepared;
  std::set<std::string> weighted;
  const SiteMap sites(rescale_and_place(untuned, /*threads=*/1).plan);
  for (const Node* node : all_nodes(index.model().graph)) {
    if (const auto layout = weight_layout(index, *node);
        layout && (untuned.recipe.placement ? sites.at_input(*node, layout->weight).has_value()
                                            : !untuned.recipe.filter().refusal(*node)))
      weighted.insert(node->name);
  }
  TensorSizes sizes;
  const Statistics& statistics = untuned.calibration->statistics;
  for (const auto& [name, seen] : statistics.tensors)
    sizes[name] = static_cast<double>(seen.count) / static_cast<double>(statistics.samples);
  Space space{.map = find_regions(index, weighted, sizes)};
  const auto exact = find_exact_tensors(index);
  for (const Leaf& leaf : space.map.leaves) space.points.push_back(insertion_points(index, leaf, sizes, exact));
  return space;
}

std::vector<Treatment> treatments_for(const Recipe& recipe, const RegionMap& map) {
  const NodeFormat usual = usual_format(recipe);
  const auto& activation = usual.activation;
  std::vector treatments{Treatment::usual};
  const bool has_integers = activation && is_integer(activation->type);
  if (has_integers && traits(activation->type).bits == 8 && recipe.target->precisions.contains(Precision::w8a16))
    treatments.push_back(Treatment::wide);
  if (has_integers && recipe.target->restores_weights) treatments.push_back(Treatment::weights);
  const bool can_mix_widths =
      is_integer(usual.weight.type) && !recipe.float16 && (activation || recipe.target->restores_weights);
  if (can_mix_widths && traits(usual.weight.type).bits == 4) treatments.push_back(Treatment::bytes);
  // Only a MatMul has a kernel for 4 bits. It gains where loading the weights takes most of the time.
  double matmul_work = 0;
  for (const Leaf& leaf : map.leaves) matmul_work += has(*leaf.weighted, Trait::matmul) ? leaf.work : 0;
  if (can_mix_widths && traits(usual.weight.type).bits == 8 && recipe.target->restores_weights && matmul_work > 0.5)
    treatments.push_back(Treatment::nibbles);
  return treatments;
}

Assignment read_baseline(const std::filesystem::path& path, const Space& space, const NodeFormat& usual,
                         std::span<const Treatment> allowed, Log& log) {
  Model model = load_model(path).model;
  normalize(model);
  const GraphIndex index(model);
  Assignment assignment;
  std::vector<std::string> absent;
  for (std::size_t at = 0; at < space.map.leaves.size(); ++at) {
    const auto found = treatment_in(index, space.map.leaves[at], space.points[at], usual);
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
void for_each_scheme(const Space& space, const SearchOptions& options, const NodeFormat& usual, const Visit& visit) {
  for (std::size_t at = 0; at < space.map.leaves.size(); ++at) {
    for (const Treatment treatment : options.treatments)
      visit(std::pair(space.map.leaves[at].signature, treatment), Scheme(space.points[at], treatment, usual).hash());
  }
}

// Names a section of the pattern cache. Kernels also depend on formats' signs and scales, which a scheme leaves out.
std::string cache_section(const Clock& clock, const Recipe& recipe) {
  const NodeFormat usual = usual_format(recipe);
  return fmt::format(
      "{}; {} {} {} {} {} {}", clock.hardware(), recipe.target->name, name_of(usual.weight.type),
      usual.weight.symmetric ? "symmetric" : "asymmetric", usual.per_channel ? "per-channel" : "per-tensor",
      usual.block_size,
      usual.activation ? name_of(usual.activation->type) : (recipe.lowerings.dynamic ? "dynamic" : "float"));
}

// Hashes everything that the measurements depend on, except for the model.
std::string setup_hash(const std::string& settings, const SampleSplit& samples, const Executor& executor) {
  std::string text = settings;
  for (const Samples& set : samples.as_given) {
    executor.fold(set, "", [&](std::size_t /*position*/, const Feed& feed) {
      std::string hashes;
      for (const auto& [name, tensor] : feed) hashes += stable_hash(tensor.data().text());
      return [&text, hashes] { text += hashes; };
    });
  }
  return stable_hash(text);
}

PatternCosts read_known_costs(const CachedCosts& cached, const Space& space, const SearchOptions& options,
                              const NodeFormat& usual, double reference_ms) {
  PatternCosts known;
  for_each_scheme(space, options, usual, [&](const auto& key, const std::string& scheme) {
    if (cached.contains(key.first) && cached.at(key.first).contains(scheme))
      known[key] = cached.at(key.first).at(scheme) / reference_ms;
  });
  return known;
}

CachedCosts costs_to_cache(const SearchResult& result, const Space& space, const SearchOptions& options,
                           const NodeFormat& usual, double reference_ms) {
  CachedCosts found;
  for_each_scheme(space, options, usual, [&](const auto& key, const std::string& scheme) {
    // A search that was cut short has little more than its first guess of the costs.
    if (result.costs.contains(key) && result.timed_all_patterns)
      found[key.first][scheme] = result.costs.at(key) * reference_ms;
  });
  return found;
}

// The bias shifts of the untuned model do not fit another placement, so the winner gets its own, if those help.
void correct_winner(const TuningBench& bench, const Evaluator& searching, const Evaluator& confirming,
                    const Executor& executor, PlanInputs& winner, TradeOff& trade_off) {
  PlanInputs corrected = winner;
  BiasShifts& shifts = corrected.corrections.bias_shifts;
  shifts = correct_biases(build_plan(winner, executor.threads), searching.samples(), executor);
  if (shifts.empty()) return;
  const Model model = bench.model_of(corrected);
  if (bench.assess(searching, model).safe_db <= bench.assess(searching, bench.model_of(winner)).safe_db) return;
  const Quality confirmed = bench.assess(confirming, model);
  if (trade_off.threshold.load(confirmed) > trade_off.threshold.load(trade_off.confirmed)) return;
  winner = std::move(corrected);
  trade_off.confirmed = confirmed;
}

}  // namespace

TradeOff tune(PlanInputs& inputs, const TuningGoal& goal, const Model& source, const std::string& fingerprint,
              const SampleSplit& samples, const std::function<Evidence()>& evidence, Executor executor) {
  if (!goal.goes_by_final_output) executor = executor.without_final_output();
  const TuningOptions& given = goal.options;
  Log& log = *executor.log;
  const PlanInputs untuned = inputs;
  const NodeFormat usual = usual_format(untuned.recipe);
  const Space space = space_of(untuned);

  const auto evaluator_on = [&](const Samples& some) {
    Evaluator evaluator(untuned.prepared->model(), some, executor, goal.labels ? &*goal.labels : nullptr);
    evaluator.keep_in_memory();
    return evaluator;
  };
  // Each window of a language model holds many predictions.
  const std::size_t count = executor.judges_by_kl ? enough_check_samples : search_samples;
  const Evaluator searching =
      evaluator_on(goal.labels ? samples.calibration : evenly_spaced(samples.calibration, count));
  const Evaluator confirming = evaluator_on(samples.check);
  std::optional<TaskMetric> labels_found;
  if (goal.labels)
    labels_found = TaskMetric::of(*confirming.evaluate(executor.load_float(untuned.prepared->model())).top1);
  const auto labelled = labels_found ? std::optional(labels_found->count) : std::nullopt;
  // The search takes long, so a gate that it could not pass fails before it.
  if (const auto lack =
          goal.gates.any() ? missing_evidence(goal.gates, {evidence(), {}, {}, labels_found}) : std::nullopt)
    throw Error(Error::Kind::gate_missed, lack->message());

  if (!untuned.recipe.target->is_local && given.latency_command.empty() && executor.verify_provider.is_cpu())
    log.warn(
        "The times are ONNX Runtime's on this CPU, and say little about the target. See --verify-provider and "
        "--latency-command.");
  const auto clock = given.latency_command.empty()
                         ? runtime_clock(source, samples.timed_feed(), goal.timing_threads, executor.verify_provider)
                         : command_clock(source, split_command(given.latency_command),
                                         given.latency_timeout.value_or(default_timeout_seconds));
  const std::string section = cache_section(*clock, untuned.recipe);

  SearchOptions options{.threshold = goal.threshold, .treatments = treatments_for(untuned.recipe, space.map)};
  if (!given.baseline.empty()) options.baseline = read_baseline(given.baseline, space, usual, options.treatments, log);
  if (!given.state.empty()) {
    const StateKey key{
        fingerprint,
        setup_hash(section + goal.settings + (goal.labels ? goal.labels->listing() : ""), samples, executor),
        space.map.leaves.size()};
    options.earlier = read_state(given.state, key, log);
    options.keep = [&given, key](const Measurements& measurements) { write_state(given.state, key, measurements); };
  }
  if (!given.pattern_cache.empty()) {
    const CachedCosts cached = read_pattern_cache(given.pattern_cache, section);
    if (!cached.empty() && given.latency_command.empty()) clock->time({}, 1);  // This times the float model.
    options.known = read_known_costs(cached, space, options, usual, clock->reference_ms());
    log.step("The pattern cache knows {}", counted(options.known.size(), "scheme"));
  }

  TuningBench bench({&untuned, &space.map, &searching, &confirming, clock.get(), &executor}, goal.deadline);
  const SearchResult result = search(space.map, options, bench, log);
  if (!given.pattern_cache.empty())
    add_to_pattern_cache(given.pattern_cache, section,
                         costs_to_cache(result, space, options, usual, clock->reference_ms()));

  TradeOff trade_off = make_trade_off(space.map, options, result, clock->reference_ms());
  trade_off.confirmation_samples = labelled.value_or(evidence().samples);
  trade_off.goes_by_kl = executor.judges_by_kl;
  if (!trade_off.is_confirmed() && result.chosen != uniform(space.map, Treatment::none)) {
    log.warn(
        "The result is not confirmed: only {} could be held out, and that takes {}. It was held against a lower bound. "
        "Pass more with --data or --eval-data.",
        counted(trade_off.confirmation_samples, "sample"), enough_check_samples);
  }
  inputs = bench.inputs_of(result.chosen);
  if (inputs.corrections.bias_shifts.empty() && !untuned.corrections.bias_shifts.empty() && bench.time_spent() < 0.95)
    correct_winner(bench, searching, confirming, executor, inputs, trade_off);
  return trade_off;
}

}  // namespace onnxquant
