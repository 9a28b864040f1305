#pragma once

#include <array>

#include "data/samples.h"
#include "data/sources/data_options.h"

namespace onnxquant {

/// What kind of samples a result was checked on.
enum class CheckedOn {
  held_out,
  eval_data,
  calibration_samples,
  random_inputs,
  built_in_samples,
  given_samples,
  own_text,
  guessed_images,  ///< The user's images, with a preprocessing that nothing has stated.
};

/// Whether the samples may be unlike the inputs that the model will get.
inline bool is_synthetic(CheckedOn kind) {
  return kind == CheckedOn::random_inputs || kind == CheckedOn::built_in_samples || kind == CheckedOn::own_text ||
         kind == CheckedOn::guessed_images;
}

/// With fewer samples than this, a figure says little about other inputs.
inline constexpr std::size_t enough_check_samples = 8;

/// Formats a count with the kind of samples, as in `8 random inputs`.
std::string counted(std::size_t count, CheckedOn samples);

struct Inputs {
  Samples samples;
  CheckedOn kind = CheckedOn::given_samples;
};

/// Opens samples for a command that only runs a normalized model: as many as --samples says, or up to `default_count`.
Inputs open_inputs(const Model& model, const DataOptions& options, std::size_t default_count, Log& log);

/// What a run needs samples for.
struct SampleUses {
  bool calibration = false;
  bool check = false;
  bool stored_ranges = false;  ///< Whether a stored plan or stored statistics may have been made from the same data.
  bool rescue = false;         ///< Rescue may calibrate, even if the run itself does not.
  bool tuning = false;      ///< The tuner confirms its result on the samples of the check, and so needs more of them.
  bool inspection = false;  ///< Whether every inner tensor is looked at, so that short samples are better.
  bool may_guess = false;   ///< Whether images of unknown preprocessing may serve for calibration.
};

/// What a run has made of --data or --eval-data.
struct DataUse {
  std::string flag;
  Tally tally;
  std::size_t samples = 0;  ///< How many were used. A sample may be several rows, or a part of a recording.
};

class InputWatch;

/// The split depends only on the data, --samples, --seed and --eval-data. So the shards of `calibrate`, and a run that
/// loads their statistics, agree with a whole run on which samples are held out.
struct SampleSplit {
  Samples calibration;
  /// The samples of the source that nothing is fitted to. It is empty with --eval-data, and for data too small to
  /// split.
  Samples held_out;
  Samples check;
  CheckedOn checked_on = CheckedOn::held_out;
  double readable_share = 1;  ///< Of the files that the check's samples were to come from.
  std::vector<DataUse> data;
  std::shared_ptr<InputWatch> watch;  ///< It is null unless `watch_inputs` has set it.
  /// The samples of calibration and of the check as the data has them, before any was made longer.
  std::array<Samples, 2> as_given;
  std::optional<Feed> usual_feed;  ///< What the application mostly feeds, if the first sample is unlike that.

  /// A calibration sample may be texts that were joined to the greatest length, so the check's sample goes first.
  [[nodiscard]] Feed timed_feed() const {
    return usual_feed ? *usual_feed : first_feed(check.indices.empty() ? calibration : check);
  }

  /// Returns the samples on which accuracy methods are kept or dropped. Those of --eval-data serve only where the
  /// methods could hardly spare calibration samples for that. It is empty if they must.
  [[nodiscard]] const Samples& for_trials() const {
    constexpr std::size_t enough_to_spare = 48;
    return checked_on == CheckedOn::eval_data && calibration.indices.size() < enough_to_spare ? check : held_out;
  }
};

/// Opens the data for a normalized model, and draws the samples for each use.
SampleSplit open_samples(const Model& model, const DataOptions& options, SampleUses uses, Log& log);

}  // namespace onnxquant
