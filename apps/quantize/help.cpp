#include "help.h"

#include <fmt/format.h>

#include "base/formatting/text.h"
#include "commands/options/option_table.h"

namespace onnxquant {
namespace {

constexpr std::size_t help_column = 32;
constexpr std::size_t line_width = 100;

constexpr std::string_view closing = "\nExit status: 0 done; 1 the work failed; 2 wrong call";

std::string entry(const std::string& flags, std::string_view help) {
  std::string text = "  " + flags;
  std::size_t column = text.size();
  for (bool first = true; const std::string& word : split(help, ' ')) {
    if (first ? column + 2 > help_column : column + 1 + word.size() > line_width) {
      text += '\n';
      column = 0;
    }
    const std::size_t gap = column < help_column ? help_column - column : 1;
    text.append(gap, ' ').append(word);
    column += gap + word.size();
    first = false;
  }
  return text + '\n';
}

std::string flags_of(const Option& option) {
  return fmt::format("{}--{}{}{}{}", option.letter == 0 ? "" : fmt::format("-{}, ", option.letter), option.name,
                     option.form == Option::Form::toggle ? fmt::format(", --no-{}", option.name) : "",
                     option.takes_value() ? " " : "", option.value_name);
}

}  // namespace

std::string help_text(const Command& command) {
  std::string text(command.opening);
  if (command.name.empty()) {
    text += "\nCommands, each with a --help of its own:\n";
    for (const Command& other : commands().subspan(1)) text += fmt::format("  {:12}{}\n", other.name, other.purpose);
  }
  for (const OptionGroup& group : command.option_groups()) {
    text += fmt::format("\n{}:\n", group.title);
    for (const Option& option : group.options) text += entry(flags_of(option), option.help);
  }
  text += entry("-h, --help", "Print this text.") + entry("--version", "Print the version.");
  return text.append(closing).append(command.takes_from_config("min-sqnr") ? "; 3 --min-sqnr was missed.\n" : ".\n");
}

}  // namespace onnxquant
