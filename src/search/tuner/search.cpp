#include "search/tuner/search.h"

namespace onnxquant {
namespace {

// Each stage must end when this share of the time limit has passed.
constexpr double end_of_sensitivity = 0.45;
constexpr double end_of_probes = 0.58;
constexpr std::array ends_of_rounds{0.72, 0.80, 0.85, 0.88};

double safe_noise(const Quality& quality) { return std::pow(10, -quality.safe_db / 10); }

class Search {
 public:
  Search(const RegionMap& map, const SearchOptions& options, Bench& bench, Log& log)
      : map_(&map),
        options_(&options),
        bench_(&bench),
        log_(&log),
        all_float_(uniform(map, Treatment::none)),
        untuned_(uniform(map, Treatment::usual)) {
    result_.measurements = options.earlier;
  }

  SearchResult run() && {
    timed(all_float_);
    timed(untuned_);
    if (options_->baseline) timed(*options_->baseline);
    if (!map_->leaves.empty() && !timed(untuned_).failed) {
      choose_treatments();
      measure_sensitivities();
      probe_patterns();
      for (const double end : ends_of_rounds) {
        improve(end);
        if (is_confirmed(fastest())) break;
      }
      result_.costs = fit_costs(*map_, treatments_, result_.measurements, options_->known).patterns;
    }
    decide();
    return std::move(result_);
  }

 private:
  const Measurement& measured(const Assignment& assignment, bool with_time) {
    const auto found = result_.measurements.find(assignment);
    if (found != result_.measurements.end() && (found->second.timing || found->second.failed || !with_time))
      return found->second;
    const Measurement& fresh = result_.measurements[assignment] = bench_->measure(assignment, with_time);
    ++result_.new_measurements;
    if (fresh.timing)
      log_->step("Tried {}: {:.3f} of the time, {:.1f} dB", assignment, fresh.timing->ratio, fresh.quality.sqnr_db);
    if (options_->keep) options_->keep(result_.measurements);
    return fresh;
  }

  const Measurement& timed(const Assignment& assignment) { return measured(assignment, true); }

  bool has_time(double end) {
    const bool has = bench_->time_spent() < end;
    result_.ran_out_of_time |= !has;
    return has;
  }

  [[nodiscard]] double load_of(const Measurement& measurement) const {
    return strictness_ * options_->threshold.load(measurement.quality);
  }

  // Returns the timed assignments that meet the threshold, the fastest first. The float model is always among them.
  [[nodiscard]] std::vector<Assignment> ranking() const {
    std::vector<Assignment> passing;
    for (const auto& [assignment, measurement] : result_.measurements) {
      const auto confirmation = confirmations_.find(assignment);
      const bool meets_threshold = confirmation == confirmations_.end()
                                       ? load_of(measurement) <= 1
                                       : options_->threshold.load(confirmation->second) <= 1;
      if (measurement.timing && (meets_threshold || assignment == all_float_)) passing.push_back(assignment);
    }
    std::ranges::stable_sort(
        passing, {}, [&](const Assignment& assignment) { return result_.measurements.at(assignment).timing->ratio; });
    return passing;
  }

  [[nodiscard]] Assignment fastest() const { return ranking().front(); }

  // Drops each treatment that is far slower than float, which shows that the runtime has no kernels for it.
  void choose_treatments() {
    constexpr double hopeless = 1.3;
    const auto has_a_chance = [&](const Measurement& whole) {
      return whole.timing && whole.timing->ratio < hopeless * timed(all_float_).timing->ratio;
    };
    for (const Treatment treatment : options_->treatments) {
      if (treatment == Treatment::usual ||
          (has_time(end_of_sensitivity) && has_a_chance(timed(uniform(*map_, treatment)))))
        treatments_.push_back(treatment);
    }
  }

  // A treatment that is slower than float is rarely chosen, so it borrows the usual one's sensitivities, scaled.
  void measure_sensitivities() {
    constexpr double hardly_slower = 1.03;
    for (const Treatment treatment : treatments_) {
      const Measurement whole = timed(uniform(*map_, treatment));
      std::vector<double>& noises = sensitivities_[treatment];
      if (treatment == Treatment::usual || whole.timing->ratio < hardly_slower) {
        noises = measure_regions(treatment, whole);
      } else {
        noises = sensitivities_.at(Treatment::usual);
        for (double& noise : noises) noise *= safe_noise(whole.quality) / safe_noise(timed(untuned_).quality);
      }
    }
  }

  // Measures each region's noise by quantizing it alone. The noisiest is split first, and a negligible one not at all.
  std::vector<double> measure_regions(Treatment treatment, const Measurement& whole) {
    constexpr double negligible_load = 0.03;
    std::vector<double> noises(map_->leaves.size());
    std::multimap<double, const Region*, std::greater<>> open;
    const auto spread = [&](const Region& region, double noise) {
      for (const std::size_t leaf : region.leaves) noises[leaf] = noise / static_cast<double>(region.leaves.size());
      open.emplace(noise, &region);
    };
    spread(map_->root, safe_noise(whole.quality));
    const double load = options_->threshold.load(whole.quality);
    const double negligible =
        load < 0.25 ? safe_noise(whole.quality) * 2 : negligible_load * safe_noise(whole.quality) / load;
    for (std::size_t done = 0; !open.empty() && open.begin()->first > negligible;) {
      for (const Region& child : open.extract(open.begin()).mapped()->children) {
        if (!has_time(end_of_sensitivity)) break;
        log_->progress("Measuring sensitivity", done++, 2 * map_->leaves.size());
        spread(child, safe_noise(measured(with(all_float_, child.leaves, treatment), false).quality));
      }
    }
    log_->progress("Measuring sensitivity", 1, 1);
    return noises;
  }

  // Times each pattern that has enough work to be measurable, by leaving all its instances in float once.
  void probe_patterns() {
    constexpr double least_work = 0.04;
    constexpr std::size_t most_probes = 24;
    struct Pattern {
      std::set<std::size_t> leaves;
      double work = 0;
      bool is_known = true;
    };
    std::map<std::string, Pattern> patterns;
    for (const Region* region : map_->regions()) {
      Pattern& pattern = patterns[region->signature];
      for (const std::size_t leaf : region->leaves) {
        pattern.work += pattern.leaves.insert(leaf).second ? map_->leaves[leaf].work : 0;
        pattern.is_known &= options_->known.contains({map_->leaves[leaf].signature, Treatment::usual});
      }
    }
    std::multimap<double, Assignment, std::greater<>> probes;
    for (const auto& [signature, pattern] : patterns) {
      if (pattern.work >= least_work && !pattern.is_known)
        probes.emplace(pattern.work,
                       with(untuned_, std::vector(pattern.leaves.begin(), pattern.leaves.end()), Treatment::none));
    }
    const std::size_t total = std::min(probes.size(), most_probes);
    std::size_t done = 0;
    for (; done < total && has_time(end_of_probes); ++done) {
      log_->progress("Timing patterns", done, total);
      timed(probes.extract(probes.begin()).mapped());
    }
    result_.timed_all_patterns = done == total;
    log_->progress("Timing patterns", total, total);
  }

  // Noises do not add up exactly, so the limit is calibrated on the measured candidates nearest to the threshold.
  [[nodiscard]] double noise_limit() const {
    double weights = 0;
    double sum = 0;
    for (const auto& [assignment, measurement] : result_.measurements) {
      const double predicted = predicted_noise(sensitivities_, assignment);
      if (!measurement.timing || predicted <= 0) continue;
      const double distance = std::log(std::clamp(load_of(measurement), 1e-6, 1e6));
      const double weight = 1 / (0.1 + std::pow(distance, 4));
      weights += weight;
      sum += weight * (std::log(predicted) - distance);
    }
    return weights > 0 ? std::exp(sum / weights) : 1;
  }

  // Fits costs, proposes and measures, in a loop. Every fourth round uses the best fit, and the others a random draw.
  void improve(double end) {
    constexpr std::size_t patience = 16;
    double caution = 1;
    for (std::size_t fruitless = 0; fruitless < patience && has_time(end); ++fruitless) {
      log_->progress("Searching", fruitless, patience);
      const Assignment best = fastest();
      const Timing to_beat = *result_.measurements.at(best).timing;
      const Costs costs =
          fit_costs(*map_, treatments_, result_.measurements, options_->known, fruitless % 4 == 0 ? nullptr : &random_);
      const Measurement& tried = timed(propose(*map_, costs, sensitivities_, caution * noise_limit(), best));
      const bool passes = tried.timing && load_of(tried) <= 1;
      caution = passes ? std::min(caution * 1.1, 1.5) : caution * 0.75;
      if (passes && tried.timing->ratio < to_beat.ratio - to_beat.noise - tried.timing->noise) fruitless = 0;
    }
    log_->progress("Searching", patience, patience);
  }

  // Checks on held-out samples. A failure shows how optimistic the search's samples are, and tightens the threshold.
  bool is_confirmed(const Assignment& assignment) {
    const auto [entry, is_new] = confirmations_.try_emplace(assignment);
    if (is_new) entry->second = bench_->confirm(assignment);
    const double load = options_->threshold.load(entry->second);
    if (load <= 1 || assignment == all_float_) return true;
    log_->step("{} has only {:.1f} dB on other samples", assignment, entry->second.sqnr_db);
    strictness_ =
        std::max(strictness_,
                 1.1 * load / std::max(options_->threshold.load(result_.measurements.at(assignment).quality), 1e-3));
    return false;
  }

  void decide() {
    constexpr std::size_t most_finalists = 4;
    constexpr double within_reach = 1.08;
    std::vector<Assignment> finalists{all_float_};
    std::optional<double> best;
    for (const Assignment& assignment : ranking()) {
      const Measurement& measurement = result_.measurements.at(assignment);
      if (finalists.size() > most_finalists ||
          measurement.timing->ratio > within_reach * best.value_or(measurement.timing->ratio))
        break;
      const bool is_credible = confirmations_.contains(assignment) || load_of(measurement) <= 1;
      if (!is_credible || !is_confirmed(assignment)) continue;
      if (assignment != all_float_) finalists.push_back(assignment);
      best = best.value_or(measurement.timing->ratio);
    }
    // The untuned model is the one to beat, so a noisy timing must not keep it out of the finalists.
    const Measurement& untuned = timed(untuned_);
    if (untuned.timing && load_of(untuned) <= 1 && std::ranges::count(finalists, untuned_) == 0 &&
        is_confirmed(untuned_))
      finalists.push_back(untuned_);

    const std::vector<Timing> times = bench_->race(finalists);
    const Timing top = std::ranges::min(times, {}, &Timing::ratio);
    std::optional<std::size_t> winner;
    const auto size_of = [&](std::size_t at) { return result_.measurements.at(finalists[at]).size_bytes; };
    for (std::size_t at = 0; at < finalists.size(); ++at) {
      result_.measurements.at(finalists[at]).timing = times[at];
      const bool is_as_fast =
          times[at].ratio <= top.ratio + std::max(top.noise, times[at].noise) && times[at].ratio <= times[0].ratio;
      if (is_as_fast && (!winner || size_of(at) < size_of(*winner))) winner = at;
    }
    result_.chosen = finalists[*winner];
    is_confirmed(result_.chosen);
    result_.confirmed = confirmations_.at(result_.chosen);
  }

  const RegionMap* map_;
  const SearchOptions* options_;
  Bench* bench_;
  Log* log_;
  Assignment all_float_;
  Assignment untuned_;
  std::vector<Treatment> treatments_;
  Sensitivities sensitivities_;
  std::map<Assignment, Quality> confirmations_;
  double strictness_ = 1;
  Random random_{0};
  SearchResult result_;
};

}  // namespace

SearchResult search(const RegionMap& map, const SearchOptions& options, Bench& bench, Log& log) {
  return Search(map, options, bench, log).run();
}

}  // namespace onnxquant
