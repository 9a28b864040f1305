// What the job does about a form whose answers are not good enough, although each of its graphs is.

#include "commands/job.h"

namespace onnxquant {
namespace {

// Each further try aims at a quarter of the noise.
constexpr double mending_step_db = 6;
constexpr int most_mending_steps = 3;

double figure_of(const Outcome& outcome) {
  if (outcome.language_model) return db_of_kl(outcome.language_model->scores.kl());
  return outcome.final_db().value_or(
      outcome.checks.empty() ? sqnr_limit_db : std::ranges::min(outcome.checks, {}, &OutputCheck::sqnr_db).sqnr_db);
}

}  // namespace

// Whether the answers are poor, and the encoder's 8-bit activations were our own choice.
bool Job::may_rescue_answers(const Form& form) const {
  const Options& given = given_.options;
  const Options& encoder = form.results.front().settled.options;
  const std::optional<TaskMetric>& metric = form.answers.task_metric;
  const bool asks_for_ranges =
      given.method || given.percentile || given.activation_symmetric || given.float_where_faster;
  return metric && !metric->doubt && surely_drops_too_much(*metric, given.max_drop) && !names_format(given) &&
         !asks_for_ranges && encoder.activation_type && encoder.rescue == true;
}

// Where a model wavers between words, an error that is small at each token still changes most of its answers. Then the
// encoder gets the decoders' form, if that mends the answers or at least halves their loss.
Form Job::with_better_encoder(Form first) {
  Options options = given_.options;
  options.block_size = chosen_block_size;
  // Its warnings only matter if it is kept.
  Log held(nullptr, std::bind_front(&Log::progress, log_));
  Form second = first;
  second.results.front() = quantize_graph(source_->graphs().front(), {}, options, held);
  const TaskMetric& before = *first.answers.task_metric;
  second.results.front().outcome.reason = fmt::format("with 8-bit activations, the {}", change_of(before));
  check_answers(second);
  const TaskMetric& after = *second.answers.task_metric;
  log_->step("With float activations in the encoder, the {}", change_of(after));
  if (drops_too_much(after, options.max_drop) && 2 * after.drop() > before.drop()) return first;
  for (const std::string& warning : held.warnings()) log_->warn("{}", warning);
  return second;
}

// Returns the form's metric if it misses --max-drop, and a more accurate form could mend that.
const TaskMetric* Job::missed_metric(const Form& form) const {
  const auto& metric = form.answers.task_metric ? form.answers.task_metric : form.results.front().outcome.task_metric;
  const std::optional<double>& max_drop = given_.options.max_drop;
  return max_drop && metric && !metric->doubt && drops_too_much(*metric, max_drop) ? &*metric : nullptr;
}

Form Job::tune_until_answers_hold(Form form) {
  for (int step = 0; step < most_mending_steps && missed_metric(form) && !deadline_.has_passed(); ++step) {
    // The tuner measures top-1 by itself.
    if (!form.results.front().settled.choice.facts.has_own_metric) break;
    given_.choice.goal_db = given_.choice.goal_db.value_or(poor_db) + mending_step_db;
    log_->step("The {}, so the tuner now aims at {} dB", change_of(*missed_metric(form)), *given_.choice.goal_db);
    tuned_formats_.clear();
    form = quantize_graphs({});
  }
  return form;
}

// Returns the graph whose float form gains most. The least accurate are tried first, until one is enough.
std::optional<std::size_t> Job::find_culprit(const Form& form, std::vector<std::size_t> suspects,
                                             double& drop_without) {
  std::ranges::sort(suspects, {}, [&](std::size_t at) { return figure_of(form.results[at].outcome); });
  std::optional<std::size_t> culprit;
  drop_without = form.answers.task_metric->drop();
  for (const std::size_t at : suspects) {
    const double drop = run_command_on(form, at).drop();
    if (drop < drop_without) std::tie(culprit, drop_without) = std::pair(at, drop);
    if (drop_without <= *given_.options.max_drop) break;
  }
  // If several graphs each do all the harm, none of them gains alone.
  return culprit || suspects.empty() ? culprit : suspects.front();
}

Form Job::mend_by_command(Form form) {
  const double max_drop = *given_.options.max_drop;
  std::vector<std::size_t> suspects;
  for (std::size_t at = 0; at < form.results.size(); ++at) {
    const Arguments& settled = form.results[at].settled;
    const bool can_rescue = settled.options.rescue == true && !goes_by_levels(settled.options, settled.choice.facts);
    if (command_->loads(at) && (can_rescue || settled.choice.is_tuning)) suspects.push_back(at);
  }
  for (double drop_without = 0; missed_metric(form) && !deadline_.has_passed();) {
    const std::optional<std::size_t> culprit = find_culprit(form, suspects, drop_without);
    if (!culprit) break;
    std::erase(suspects, *culprit);
    const SetGraph& graph = source_->graphs()[*culprit];
    StagesResult& result = form.results[*culprit];
    const BeforeAfter<double> missed = form.answers.task_metric->value;
    // Where others are to blame too, this one is mended as far as it does harm of its own.
    const double wanted_drop = drop_without <= max_drop ? max_drop : drop_without + (max_drop / 2);
    for (int step = 0; step < most_mending_steps && (step == 0 || form.answers.task_metric->drop() > wanted_drop);
         ++step) {
      const double before_db = figure_of(result.outcome);
      given_.choice.goal_db = before_db + mending_step_db;
      log_->step("The {}, so {} now aims at {:.1f} dB", change_of(*form.answers.task_metric),
                 graph.path.filename().string(), *given_.choice.goal_db);
      tuned_formats_.clear();
      StagesResult better = quantize_graph(graph, {}, given_.options, *log_);
      if (figure_of(better.outcome) < before_db + 1) break;
      result = std::move(better);
      result.outcome.mended_for =
          fmt::format("--metric-command gave {:.6g}, against {:.6g} in float", missed.after, missed.before);
      check_answers(form);
    }
  }
  return form;
}

}  // namespace onnxquant
