#include "commands/options/check_paths.h"
#include "commands/options/config.h"
#include "commands/options/settle.h"
#include "helpers/files.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

class Config : public testing::Test {
 protected:
  Options job(const std::string& section, const std::map<std::string, std::string>& flags = {}) {
    GivenOptions given{
        {"config", {.texts = {folder.write("sub/c.json", R"({"other": 1, "quant": )" + section + "}").string()}}}};
    for (const auto& [name, text] : flags) given[name] = {.texts = {text}};
    Arguments arguments = resolve_arguments(given, log);
    settle_without_formats(arguments);
    settle(arguments, {.samples = arguments.options.data.empty() ? Facts::Samples::none : Facts::Samples::real}, log);
    if (arguments.files.output == "-") check_paths(arguments);
    return arguments.options;
  }

  std::string error(const std::string& section) {
    return error_of([&] { job(section); });
  }

  Folder folder;
  Log log;
};

TEST_F(Config, AFlagBeatsAKeyAndAKeyBeatsTheDefault) {
  const Options resolved = job(R"({"samples": 50, "per_channel": true, "symmetric": true, "seed": 7})",
                               {{"samples", "4"}, {"per-channel", "false"}, {"activation-symmetric", "false"}});
  EXPECT_EQ(resolved.samples, 4U);
  EXPECT_EQ(resolved.per_channel, false);
  EXPECT_EQ(resolved.weight_symmetric, true);
  EXPECT_EQ(resolved.activation_symmetric, false);
  EXPECT_EQ(resolved.seed, 7U);
}

TEST_F(Config, ATypeBeatsThePrecisionOfItsOwnLevelOnly) {
  EXPECT_EQ(job(R"({"weight_type": "int8", "precision": "int16"})").weight_type, IntegerType::int8);
  EXPECT_EQ(job(R"({"weight_type": "uint8"})", {{"precision", "int16"}}).weight_type, IntegerType::int16);
  EXPECT_EQ(job(R"({"precision": "INT16"})", {{"weight-type", "int8"}}).activation_type, IntegerType::uint16);
}

TEST_F(Config, AMethodTakesItsPercentileAlong) {
  EXPECT_EQ(job(R"({"percentile": 99.9})").method, Method::percentile);
  EXPECT_EQ(job(R"({"method": "percentile", "percentile": 99.9})", {{"method", "mse"}}).percentile, std::nullopt);
  EXPECT_EQ(job(R"({"method": "entropy"})", {{"percentile", "99"}, {"method", "percentile"}}).percentile, 99);
}

TEST_F(Config, AcceptsOtherNamesNullsCommentsAndTrailingCommas) {
  const Options resolved = job(R"({"calibration_method": "entropy", /* why */ "nodes_to_exclude": ["a", "b*",],
                               "op_types_to_quantize": "Conv, Gemm", "samples": null, "no_verify": true, "seed": 3.0,})");
  EXPECT_EQ(resolved.method, Method::entropy);
  EXPECT_THAT(resolved.exclude_nodes, ElementsAre("a", "b*"));
  EXPECT_THAT(resolved.op_types, ElementsAre("Conv", "Gemm"));
  EXPECT_EQ(resolved.samples, std::nullopt);
  EXPECT_EQ(resolved.seed, 3U);
  EXPECT_FALSE(resolved.verify);
  EXPECT_THAT(log.warnings(), IsEmpty());
}

TEST_F(Config, IsReadAsWindowsSavesIt) {
  for (const std::string& bytes : with_byte_order_marks("{\r\n\"quant\": {\"seed\": 7}\r\n}\r\n"))
    EXPECT_EQ(resolve_arguments({{"config", {.texts = {folder.write("c.json", bytes).string()}}}}, log).options.seed,
              7U);
}

TEST_F(Config, PathsAreRelativeToTheFile) {
  const Options resolved = job(R"({"data": "d.npz", "calibration_load_path": ["a", "/b"]})");
  EXPECT_EQ(resolved.data, folder / "sub/d.npz");
  EXPECT_THAT(resolved.load_calibration, ElementsAre(folder / "sub/a", "/b"));
}

TEST_F(Config, AKeyOfAnotherToolWarnsButASlipIsAnError) {
  job(R"({"mode": "qdq", "distribution": "uniform"})");
  EXPECT_THAT(log.warnings(), ElementsAre(HasSubstr("'mode' is unknown"), HasSubstr("'distribution' is unknown")));
  EXPECT_THAT(error(R"({"per_chanel": true})"), rejects_with("Did you mean 'per_channel'?"));
  for (const char* key : {"min-sqnr", "MinSQNR", "--min-sqnr", "min_snr", "min_sqnr_db", "min_snqr"})
    EXPECT_THAT(error(fmt::format(R"({{"{}": 30}})", key)), rejects_with("Did you mean 'min_sqnr'?")) << key;
}

TEST_F(Config, AGateOutsideItsSectionIsAnError) {
  for (const char* text : {R"({"quant": {}, "max_kl": 0.1})", R"({"min-sqnr": 30})", R"({"Quant": {"max_drop": 1}})"})
    EXPECT_THAT(error_of([&] { read_config(folder.write("c.json", text), log); }), rejects_with("stands outside"))
        << text;
}

TEST_F(Config, AWrongValueNamesItsKey) {
  EXPECT_THAT(error(R"({"calibration_method": "gauss"})"),
              AllOf(rejects_with("key 'calibration_method'"), HasSubstr("minmax, entropy")));
  EXPECT_THAT(error(R"({"samples": 0})"), rejects_with("key 'samples'"));
  EXPECT_THAT(error(R"({"samples": 2.5})"), rejects_with("key 'samples'"));
  EXPECT_THAT(error(R"({"samples": [2]})"), rejects_with("key 'samples'"));
  EXPECT_THAT(error(R"({"per_channel": "yes"})"), rejects_with("key 'per_channel'"));
  EXPECT_THAT(error(R"({"method": "mse", "calibration_method": "entropy"})"), rejects_with("contradicts"));
  EXPECT_THAT(error(R"({"samples" 2})"), rejects_with("line 1"));
}

TEST_F(Config, ContradictionsAreWrongCalls) {
  for (const char* section :
       {R"({"min_sqnr": 20, "verify": false})", R"({"plan": "p", "load_calibration": "s"})",
        R"({"data": "d.npz", "dim": "n=3"})", R"({"method": "mse", "percentile": 99})",
        R"({"output": "-", "external_data": true})", R"({"precision": "fp16", "weight_type": "int8"})",
        R"({"precision": "int8", "block_size": 32})", R"({"precision": "fp8", "index_transpose": 1})",
        R"({"precision": "dynamic", "integer_io": true})"}) {
    EXPECT_THAT(error(section), rejects_with("cannot go with")) << section;
  }
}

}  // namespace
}  // namespace onnxquant
