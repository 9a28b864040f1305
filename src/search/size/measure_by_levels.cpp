// One pass takes three kinds of states through the float model. The *fitting* windows give each matrix its inputs. The
// short *probes* give the expected logits. And at some matrices a copy of the probes branches off, for which that one
// matrix is rounded. That tells how much divergence an error in its outputs causes, which changes slowly with the
// depth. So a fixed number of each kind of matrix get a branch, and the work grows only as the depth does.

#include "base/parallel.h"
#include "evaluation/metrics/next_token.h"
#include "quant/blocks/round_matrix.h"
#include "search/size/size_budget.h"

namespace onnxquant {
namespace {

// Each probe token costs half a pass for every branch. Matrices differ tenfold and more, which this many can tell.
constexpr std::size_t probe_count = 3;
constexpr std::size_t probe_length = 64;
constexpr std::size_t branches_per_kind = 10;

// Groups the matrices that have the same place in their blocks, each group in the order of depth.
std::vector<std::vector<std::size_t>> kinds_of_matrices(const LayerWalk& walk, std::span<const WeightMatrix> matrices) {
  std::map<std::array<std::size_t, 4>, std::vector<std::size_t>> kinds;
  std::set<std::size_t> seen;
  for (std::size_t level = 0; level < walk.levels(); ++level) {
    for (std::size_t at = 0; const LayerWalk::Layer& layer : walk.layers(level)) {
      const WeightMatrix& matrix = matrices[layer.matrix];
      const std::array kind{matrix.inputs(), matrix.outputs(), walk.layers(level).size(), at++};
      if (seen.insert(layer.matrix).second) kinds[kind].push_back(layer.matrix);
    }
  }
  const auto groups = std::views::values(kinds);
  return {groups.begin(), groups.end()};
}

// Returns the positions, among so many of a kind, of those that get a branch. The first and the last are among them.
std::vector<std::size_t> branching_positions(std::size_t count) {
  std::vector<std::size_t> positions(std::min(count, branches_per_kind));
  for (std::size_t at = 1; at < positions.size(); ++at) positions[at] = at * (count - 1) / (positions.size() - 1);
  return positions;
}

// Returns the share of a vocabulary's matrix's harm that the first tokens cause. It goes by how often they occur, and
// leaves a part to the others, which are frequent in other text.
double harm_of_tokens_below(std::size_t limit, std::span<const TokenIds> windows) {
  constexpr double trust = 0.9;
  if (limit == 0) return 0;
  double below = 0;
  double all = 0;
  for (const TokenIds& window : windows) {
    below +=
        static_cast<double>(std::ranges::count_if(window, [&](std::int64_t id) { return std::cmp_less(id, limit); }));
    all += static_cast<double>(window.size());
  }
  return all > 0 ? trust * below / all : 0;
}

struct Branch {
  std::size_t matrix = 0;
  std::size_t probe = 0;
  Feed state;
  double kl = 0;
};

class Survey {
 public:
  Survey(const BlockJob& job, std::span<const TokenIds> windows, FormatChoices& choices)
      : job_(&job),
        windows_(windows),
        walk_(*job.model, *job.decoder, job.matrices, *job.executor),
        threads_(job.executor->threads),
        choices_(&choices),
        kinds_(kinds_of_matrices(walk_, job.matrices)),
        errors_(job.matrices.size()),
        formats_(measured_formats(choices)) {
    for (const std::vector<std::size_t>& kind : kinds_) {
      for (const std::size_t position : branching_positions(kind.size())) unbranched_.insert(kind[position]);
    }
    // A matrix fits the windows that it was rounded for too well, so the probes are others where there are enough.
    for (const TokenIds& window : windows.last(std::min(probe_count, windows.size())))
      probe_tokens_.emplace_back(window.begin(),
                                 window.begin() + static_cast<std::ptrdiff_t>(std::min(probe_length, window.size())));
    fitting_ = start_windows(walk_, windows.first((windows.size() + 3) / 4), threads_);
    probes_ = start_windows(walk_, probe_tokens_, threads_);
  }

  void run() && {
    // A level's work grows with the branches that have started before it.
    const auto percent = [&](std::size_t level) {
      return 100 * level * (level + (2 * walk_.levels())) / (3 * walk_.levels() * walk_.levels());
    };
    for (std::size_t level = 0; level < walk_.levels(); ++level) {
      if (level == 0 || percent(level) > 0) job_->executor->log->progress("Measuring layers", percent(level), 100);
      pass(level, round_for(level));
    }
    job_->executor->log->progress("Measuring layers", 100, 100);

    std::vector<double> measured(job_->matrices.size());
    for (const Branch& branch : branches_) measured[branch.matrix] += branch.kl / static_cast<double>(probes_.size());
    for (const std::vector<std::size_t>& kind : kinds_) fill_in(kind, measured);
    for (std::size_t matrix = 0; matrix < measured.size(); ++matrix) {
      job_->executor->log->detail("'{}' alone as {} gives a KL divergence of {:.6f}", job_->matrices[matrix].name,
                                  to_string(formats_[matrix]), measured[matrix]);
      for (FormatChoice& choice : (*choices_)[matrix]) choice.kl *= measured[matrix];
    }
  }

 private:
  // Gives a matrix without a branch the geometric mean of its neighbours' divergence for each unit of error.
  void fill_in(std::span<const std::size_t> kind, std::span<double> kl) const {
    const auto gain_at = [&](std::size_t at) {
      return errors_[kind[at]] > 0 ? std::max(kl[kind[at]], 0.0) / errors_[kind[at]] : 0;
    };
    const std::vector<std::size_t> known = branching_positions(kind.size());
    for (std::size_t next = 1; next < known.size(); ++next) {
      const auto [first, last] = std::pair(known[next - 1], known[next]);
      for (std::size_t at = first + 1; at < last; ++at) {
        const double share = static_cast<double>(at - first) / static_cast<double>(last - first);
        kl[kind[at]] = errors_[kind[at]] * std::pow(gain_at(first), 1 - share) * std::pow(gain_at(last), share);
      }
    }
  }

  // Rounds each matrix of a level. One that is read again later, such as a tied table, goes to the nearest for now.
  std::map<std::size_t, BlockWeight> round_for(std::size_t level) {
    std::map<std::size_t, BlockWeight> rounded;
    round_level(*job_, walk_, level, {fitting_}, formats_,
                [&](std::size_t matrix, BlockWeight weight, const ErrorModel& errors, std::span<const float> factors) {
                  rounded[matrix] = std::move(weight);
                  const double measured_error = errors_[matrix] = errors.of_weights(formats_[matrix], factors);
                  const auto error_of = [&](const BlockFormat& format) {
                    return errors.of_weights(format, factors) +
                           (job_->rounds_inputs(format) ? errors.of_inputs(format, factors) : 0);
                  };
                  for (auto& [format, bytes, kl] : (*choices_)[matrix]) {
                    const double share = harm_of_tokens_below(format.wide_outputs, windows_);
                    const double error =
                        share > 0 ? std::lerp(error_of(format), error_of(format.wide_part()), share) : error_of(format);
                    kl = measured_error > 0 ? error / measured_error : 0;
                  }
                });
    for (const LayerWalk::Layer& layer : walk_.layers(level)) {
      if (!rounded.contains(layer.matrix))
        rounded[layer.matrix] = round_matrix(job_->matrices[layer.matrix], formats_[layer.matrix], nullptr, threads_);
    }
    return rounded;
  }

  void pass(std::size_t level, const std::map<std::size_t, BlockWeight>& rounded) {
    for (const auto& [matrix, weight] : rounded) {
      if (unbranched_.erase(matrix) == 0) continue;
      for (std::size_t probe = 0; probe < probes_.size(); ++probe) branches_.push_back({matrix, probe, probes_[probe]});
    }
    const bool is_last = level + 1 == walk_.levels();
    const std::vector<LayerKernel> exact = kernels_of(*job_, walk_, level, {});
    const std::vector<LayerKernel> coarse = kernels_of(*job_, walk_, level, rounded);
    if (!is_last) pass_level(walk_, level, exact, fitting_, threads_);
    pass_level(walk_, level, exact, probes_, threads_);
    parallel_for(branches_.size(), threads_, [&](std::size_t at) {
      Branch& branch = branches_[at];
      Feed state = walk_.pass(level, std::move(branch.state), [&](std::size_t layer) -> const LayerKernel& {
        return (walk_.layers(level)[layer].matrix == branch.matrix ? coarse : exact)[layer];
      });
      if (is_last) {
        branch.kl =
            NextTokenScores(walk_.logits(probes_[branch.probe]), walk_.logits(state), probe_tokens_[branch.probe]).kl();
        return;
      }
      walk_.put_away(state, branches_.size());
      branch.state = std::move(state);
    });
  }

  const BlockJob* job_;
  std::span<const TokenIds> windows_;
  LayerWalk walk_;
  std::size_t threads_;
  FormatChoices* choices_;
  std::vector<std::vector<std::size_t>> kinds_;
  std::vector<double> errors_;  // The squared error in each matrix's outputs, in the format in which it is measured.
  std::set<std::size_t> unbranched_;  // The matrices whose branch is yet to start.
  std::vector<BlockFormat> formats_;  // The formats in which the matrices are measured.
  std::vector<TokenIds> probe_tokens_;
  std::vector<Feed> fitting_;
  std::vector<Feed> probes_;
  std::vector<Branch> branches_;
};

}  // namespace

void measure_by_levels(const BlockJob& job, std::span<const TokenIds> windows, FormatChoices& choices) {
  Survey(job, windows, choices).run();
  estimate_experts(choices, job.matrices.size());
}

}  // namespace onnxquant
