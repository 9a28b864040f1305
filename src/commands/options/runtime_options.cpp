#include "commands/options/runtime_options.h"

#include "base/error.h"
#include "runtime/ort/library.h"

namespace onnxquant {

std::pair<std::string, std::string> parse_provider_option(const std::string& text) {
  const std::size_t sign = text.find('=');
  if (sign == 0 || sign == std::string::npos) reject("'{}' is not of the form KEY=VALUE.", text);
  return {text.substr(0, sign), text.substr(sign + 1)};
}

ExecutionProvider provider_of(const Options& options, Provider provider) {
  if (provider != options.verify_provider && options.verify_provider != Provider::cpu) return {provider};
  ExecutionProvider set_up{provider, options.provider_library};
  for (const std::string& text : options.provider_option) {
    const auto [key, value] = parse_provider_option(text);
    set_up.options[key] = value;
  }
  return set_up;
}

void settle_runtime(Options& options) {
  if (options.provider != Provider::cpu && options.provider != Provider::cuda)
    reject("Invalid value for '--provider': it is cpu or cuda. To check the result elsewhere, use --verify-provider.");
  const bool is_set_up = !options.provider_library.empty() || !options.provider_option.empty();
  if (is_set_up && options.provider == Provider::cpu && options.verify_provider == Provider::cpu)
    reject("--provider-library and --provider-option need a provider other than the CPU. Add --verify-provider.");

  if (!options.runtime.empty())
    options.runtime = with_context("--runtime", [&] { return use_runtime(options.runtime); });
  with_context("--provider", [&] { require_provider(provider_of(options, options.provider)); });
  with_context("--verify-provider", [&] { require_provider(provider_of(options, options.verify_provider)); });
}

}  // namespace onnxquant
