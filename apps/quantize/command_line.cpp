#include "command_line.h"

#include <CLI/CLI.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/formatting/text.h"

namespace onnxquant {
namespace {

std::string flag_of(const Option& option) { return fmt::format("--{}", option.name); }
std::string negation_of(const Option& option) { return fmt::format("--no-{}", option.name); }

void declare(CLI::App& app, const Option& option) {
  const std::string names = option.letter == 0 ? flag_of(option) : fmt::format("-{},--{}", option.letter, option.name);
  if (!option.takes_value()) {
    app.add_flag(names)->disable_flag_override();
    if (option.is_switch()) app.add_flag(negation_of(option))->disable_flag_override();
    return;
  }
  const bool takes_several = option.form == Option::Form::repeated && option.value_name.ends_with("...");
  app.add_option(names)->type_name(std::string(option.value_name))->take_all()->allow_extra_args(takes_several);
}

std::string help_call(const Command& command) {
  return fmt::format("quantize {}{}--help", command.name, command.name.empty() ? "" : " ");
}

[[noreturn]] void reject_stray(const Command& command, const CLI::App& app, const std::string& word) {
  if (!word.starts_with('-')) {
    std::vector<std::string> names;
    for (const Command& other : commands().subspan(1)) names.emplace_back(other.name);
    const bool may_be_command = command.name.empty() && word.find_first_of("./") == std::string::npos;
    reject("Unexpected argument '{}'. {}{}See {}.", word,
           command.operand.empty() ? "The model goes after -m, and a list takes commas. " : "",
           may_be_command ? fmt::format("A command comes first; the nearest is '{}'. ", nearest(word, names)) : "",
           help_call(command));
  }
  std::vector<std::string> flags;
  for (const CLI::Option* known : app.get_options()) flags.push_back(known->get_name());
  const std::string flag = split(word, '=').front();
  reject("No such option: {}. The nearest is {}. See {}.", flag, nearest(flag, flags), help_call(command));
}

std::vector<std::string> texts_of(const CLI::App& app, const Option& option) {
  const CLI::Option& typed = *app.get_option(flag_of(option));
  if (option.takes_value()) {
    // `--data $UNSET --per-channel` must not take the flag for the path.
    for (const std::string& text : typed.results()) {
      if (text.starts_with("--") && app.get_option_no_throw(text))
        reject("--{} needs a value: {}.", option.name, option.value_name);
    }
    return typed.results();
  }
  const bool negated = option.is_switch() && app.count(negation_of(option)) > 0;
  if (negated && !typed.empty()) reject("--{0} cannot go with --no-{0}. Leave one out.", option.name);
  if (negated) return {"false"};
  if (typed.empty()) return {};
  return {option.form == Option::Form::counter ? std::to_string(typed.count()) : "true"};
}

}  // namespace

CommandLine parse_command_line(const Command& command, std::vector<std::string> arguments) {
  std::vector<const Option*> options;
  const std::vector<OptionGroup> groups = command.option_groups();
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) options.push_back(&option);
  }
  CommandLine line;
  if (const auto dashes = std::ranges::find(arguments, "--"); command.runs_program && dashes != arguments.end()) {
    line.program.assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  app.add_flag("-h,--help", line.wants_help);
  app.add_flag("--version", line.wants_version);
  for (const Option* option : options) declare(app, *option);

  // After `--flag=`, CLI11 would take the next word for the value.
  for (const std::string& word : arguments) {
    if (word.starts_with("--") && word.find('=') == word.size() - 1)
      reject("Invalid value for '{}': it is empty.", word.substr(0, word.size() - 1));
  }
  try {
    std::ranges::reverse(arguments);  // CLI11 takes them from the back.
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    reject("{}. See {}.", error.what(), help_call(command));
  }
  if (line.wants_help || line.wants_version) return line;
  if (command.runs_program && line.program.empty())
    reject("Missing the application's command line, which goes after --. See {}.", help_call(command));

  for (const Option* option : options) {
    if (auto texts = texts_of(app, *option); !texts.empty())
      line.options[std::string(option->name)] = {.texts = std::move(texts)};
  }
  const bool takes_several_operands = std::ranges::any_of(options, [&](const Option* option) {
    return option->name == command.operand && option->form == Option::Form::repeated;
  });
  for (const std::string& word : app.remaining()) {
    const bool is_operand = !command.operand.empty() && (word == "-" || !word.starts_with('-'));
    if (!is_operand || (line.options.contains(command.operand) && !takes_several_operands))
      reject_stray(command, app, word);
    line.options[std::string(command.operand)].texts.push_back(word);
  }
  if (line.options.contains("verbose") && line.options.contains("quiet"))
    reject("-v cannot go with -q. Leave one out.");
  return line;
}

}  // namespace onnxquant
