#include "commands/options/resolve.h"

#include "commands/options/settle.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

using enum Facts::Samples;

// Returns the precision and the target.
std::string chosen_for(const Options& given, const Facts& facts) {
  const Options options = resolve(given, facts).options;
  return fmt::format("{} {}", name_of(*options.precision), options.target ? name_of(*options.target) : "plain");
}

TEST(Resolve, TheFirstRowThatFitsChoosesTheFormat) {
  EXPECT_EQ(chosen_for({}, {.samples = real, .decoder = Decoder{}}), "w8a32 plain");
  EXPECT_EQ(chosen_for({}, {.samples = real, .predicts_tokens = true}), "w8a32 plain");
  EXPECT_EQ(chosen_for({.samples = 8}, {.samples = guessed}), "w8a32 portable");
  EXPECT_EQ(chosen_for({}, {.samples = real, .generates_waveform = true}), "w8a32 portable");
  EXPECT_EQ(chosen_for({}, {.samples = real}), "int8 portable");
  EXPECT_EQ(chosen_for({.load_calibration = {"s.json"}}, {}), "int8 portable");
  EXPECT_EQ(chosen_for({.samples = 8}, {}), "int8 plain");
  EXPECT_EQ(chosen_for({.method = Method::mse}, {}), "int8 plain");
  EXPECT_EQ(chosen_for({.per_channel = true}, {}), "w8a32 portable");
  EXPECT_NE(resolve({}, {}).reason, "");
}

TEST(Resolve, ATargetChoosesAmongItsOwnForms) {
  EXPECT_EQ(chosen_for({.target = Target::cpu}, {.samples = real}), "int8 cpu");
  EXPECT_EQ(resolve({.target = Target::cpu}, {}).options.weight_form, WeightForm::nbits);
  EXPECT_EQ(resolve({.target = Target::portable}, {.is_from_folder = true}).options.weight_form, WeightForm::qdq);
  EXPECT_EQ(chosen_for({.target = Target::qnn}, {}), "int8 qnn");
  EXPECT_EQ(chosen_for({.target = Target::tensorrt}, {.decoder = Decoder{}}), "int8 tensorrt");
}

TEST(Resolve, ANamedFormatIsPlainAndAnotherFlagChangesOnlyItsOwnField) {
  const auto [plain, reason, warnings] = resolve({.precision = Precision::int8}, {.samples = real});
  EXPECT_EQ(plain.weight_type, IntegerType::uint8);
  EXPECT_EQ(plain.per_channel, false);
  EXPECT_EQ(plain.rounding, Rounding::nearest);
  EXPECT_EQ(reason, "");
  const Options chosen = resolve({.per_channel = false}, {.samples = real}).options;
  EXPECT_EQ(chosen.weight_type, IntegerType::int8);
  EXPECT_EQ(chosen.per_channel, false);
  EXPECT_EQ(chosen.rounding, Rounding::gptq);
}

TEST(Resolve, NothingIsFittedToImagesOfUnknownPreprocessing) {
  const Options options = resolve({.precision = Precision::int4}, {.samples = guessed}).options;
  EXPECT_EQ(options.rounding, Rounding::nearest);
  EXPECT_EQ(options.bias_correction, false);
  EXPECT_EQ(options.rescue, false);
}

TEST(Resolve, TellsWhichAdviceTheCallWouldAccept) {
  const auto accepts = [](const Options& given, const Facts& facts, std::string_view flags) {
    Arguments arguments{given};
    Log log;
    settle(arguments, facts, log);
    return would_accept(arguments, flags);
  };
  EXPECT_TRUE(accepts({}, {.samples = real}, "-p w8a16 --per-channel"));
  EXPECT_FALSE(accepts({.target = Target::tensorrt}, {.samples = real}, "-p w8a32"));
  EXPECT_FALSE(accepts({.integer_io = true}, {.samples = real}, "--precision fp16"));
  EXPECT_FALSE(accepts({}, {.samples = guessed}, "--precision fp16"));
  EXPECT_FALSE(accepts({}, {.samples = real}, "--max-kl 1"));
}

}  // namespace
}  // namespace onnxquant
