// A decoder reads all its weights for each token, so it is about as fast as they are small. This search therefore looks
// for the least size whose most faithful mix of formats is accurate enough. Each trial shows how far the expected
// divergence is from the real one, which corrects the next.

#include <numeric>

#include "model/graph/proto.h"
#include "search/tuner/tune.h"

namespace onnxquant {
namespace {

class BlockTuner {
 public:
  BlockTuner(const BlockJob& job, Workload& workload, const Check& check, const TuningGoal& goal, Plan& plan)
      : job_(&job), workload_(&workload), check_(&check), goal_(&goal), plan_(&plan) {}

  TradeOff run() && {
    constexpr int most_rounds = 4;
    // It aims a little below the limit, and stops once it is this near.
    constexpr double aim = 0.9;
    constexpr double near = 0.75;
    SizeOffers offers = block_offers(*job_, plan_->lowerings);
    const double allowed_kl = kl_of(*goal_->threshold.min_sqnr);
    std::vector<BlockFormat> untuned = job_->recipe->formats_for(job_->matrices);
    std::ranges::transform(job_->mixtures, std::back_inserter(untuned), &SelectedMixture::format);
    attempt(untuned);
    trade_off_.candidates.front().is_untuned = true;
    if (has_time()) workload_->measure_choices(*job_, offers.choices);
    double real_per_expected = 1;
    for (int round = 0; round < most_rounds && has_time(); ++round) {
      const Picks picks = smallest_within(offers, aim * allowed_kl / real_per_expected);
      const double kl = attempt(offers.formats_of(picks));
      if (kl <= allowed_kl && kl >= near * allowed_kl) break;
      if (offers.kl_of(picks) > 0) real_per_expected = kl / offers.kl_of(picks);
    }
    // On some CPUs, the kernel for 8 bits is the faster one.
    if (!passes(trade_off_.candidates[best_]) || has_time()) attempt(offers.formats_of(offers.pick(offers.most())));
    return std::move(*this).conclude();
  }

 private:
  static Picks smallest_within(const SizeOffers& offers, double kl) {
    std::uint64_t low = offers.least();
    std::uint64_t high = offers.most();
    if (offers.kl_of(offers.pick(low)) <= kl) return offers.pick(low);
    while (high - low > high / 1024 + 1) {
      const std::uint64_t middle = std::midpoint(low, high);
      (offers.kl_of(offers.pick(middle)) <= kl ? high : low) = middle;
    }
    return offers.pick(high);
  }

  bool has_time() {
    trade_off_.ran_out_of_time = goal_->deadline.has_passed();
    return !trade_off_.ran_out_of_time;
  }

  [[nodiscard]] bool passes(const TradeOff::Point& point) const { return goal_->threshold.load(point.quality) <= 1; }

  [[nodiscard]] bool is_better(const TradeOff::Point& next, const TradeOff::Point& best) const {
    constexpr double clearly = 1.1;
    if (!passes(next) || !passes(best)) return next.quality.safe_db > best.quality.safe_db;
    if (next.size_bytes < best.size_bytes) return next.milliseconds < clearly * best.milliseconds;
    return clearly * next.milliseconds < best.milliseconds;
  }

  [[nodiscard]] Quality quality_in(const Verification& found) const {
    if (goal_->goes_by_final_output) return {found.sqnr_db, found.safe_db};
    const double worst_db = std::ranges::min(found.outputs, {}, &OutputCheck::sqnr_db).sqnr_db;
    return {worst_db, worst_db};
  }

  // Returns the time of one step. All candidates are scaled to the first time of the float model.
  double milliseconds_in(const Verification& found) {
    std::optional<BeforeAfter<double>> time = found.latency_ms;
    if (const auto& check = found.language_model; check && check->decode_ms.after)
      time = {check->decode_ms.before.value_or(0), *check->decode_ms.after};
    if (!time || time->before == 0) return time ? time->after : 0;
    if (trade_off_.reference_ms == 0) trade_off_.reference_ms = time->before;
    return time->after / time->before * trade_off_.reference_ms;
  }

  // Rounds, checks and times a mix, and returns the divergence that its quality stands for.
  double attempt(const std::vector<BlockFormat>& formats) {
    if (const auto earlier = tried_.find(formats); earlier != tried_.end()) return earlier->second;
    Plan plan = *plan_;
    plan.matrices = workload_->round_matrices(*job_, formats);
    const Emission result = emit(*job_->model, plan, job_->executor->threads);
    const Verification found = (*check_)(result, plan, CheckExtent::whole);
    TradeOff::Point point{
        .milliseconds = milliseconds_in(found), .quality = quality_in(found), .size_bytes = weight_bytes(result.model)};
    for (const BlockFormat& format : formats)
      point.assignment += static_cast<char>(format.bits() == 4 ? Treatment::nibbles : Treatment::bytes);
    job_->executor->log->step("Tuning: {} give a KL divergence of {:.4f}", byte_size(point.size_bytes),
                              kl_of(found.sqnr_db));
    if (trade_off_.candidates.empty() || is_better(point, trade_off_.candidates[best_])) {
      best_ = trade_off_.candidates.size();
      plan_->matrices = std::move(plan.matrices);
    }
    trade_off_.candidates.push_back(point);
    return tried_[formats] = kl_of(point.quality.safe_db);
  }

  TradeOff conclude() && {
    TradeOff::Point& best = trade_off_.candidates[best_];
    best.is_chosen = true;
    trade_off_.threshold = goal_->threshold;
    trade_off_.chosen = best.assignment;
    trade_off_.confirmed = best.quality;
    trade_off_.measurements = tried_.size();
    trade_off_.goes_by_kl = job_->executor->judges_by_kl && goal_->goes_by_final_output;
    trade_off_.has_own_samples = false;
    if (!passes(best) && !goal_->gates.any())
      job_->executor->log->warn("No mix of 4 and 8 bits reaches the goal, so the most accurate one is taken.");
    if (trade_off_.reference_ms > 0) {
      trade_off_.candidates.push_back(
          {.assignment = Assignment(trade_off_.chosen.size(), static_cast<char>(Treatment::none)),
           .milliseconds = trade_off_.reference_ms,
           .quality = {sqnr_limit_db, sqnr_limit_db},
           .size_bytes = weight_bytes(*job_->model),
           .is_float = true});
    }
    trade_off_.rank();
    return std::move(trade_off_);
  }

  const BlockJob* job_;
  Workload* workload_;
  const Check* check_;
  const TuningGoal* goal_;
  Plan* plan_;
  TradeOff trade_off_;
  std::size_t best_ = 0;  // An index among the candidates.
  std::map<std::vector<BlockFormat>, double> tried_;
};

}  // namespace

TradeOff tune_blocks(const BlockJob& job, Workload& workload, const Check& check, const TuningGoal& goal, Plan& plan) {
  return BlockTuner(job, workload, check, goal, plan).run();
}

}  // namespace onnxquant
