// Quantizes a zoo of models, each in a process of its own, and fails at the end if any of them did.

#include <cstdio>

#include "base/formatting/encoding.h"
#include "base/os/process.h"
#include "base/os/resources.h"
#include "base/parallel.h"
#include "commands/batch/digests.h"
#include "commands/batch/entries.h"
#include "commands/batch/record.h"
#include "commands/batch/results.h"
#include "commands/batch/schedule.h"
#include "commands/commands.h"
#include "commands/files.h"
#include "commands/options/option_table.h"
#include "commands/options/settle.h"
#include "commands/options/shard.h"
#include "report/summary.h"

namespace onnxquant {
namespace {

// Estimates memory for the source, the prepared model, the result and their sessions, plus the methods' layer inputs.
std::uint64_t memory_for(const Arguments& arguments, std::uint64_t model_bytes) {
  constexpr std::uint64_t mebibyte = 1U << 20U;
  const bool has_methods = arguments.options.rounding == Rounding::gptq || arguments.options.bias_correction == true ||
                           brings_methods(arguments.options);
  return ((has_methods ? 1024 : 256) * mebibyte) + (5 * model_bytes);
}

std::vector<std::string> command_for(Arguments arguments, std::size_t threads) {
  arguments.options.threads = arguments.options.threads.value_or(threads);
  arguments.messages.verbose = 0;
  arguments.messages.quiet = true;
  arguments.options.report = "/dev/stdout";
  std::vector<std::string> words{own_program()};
  for (const Option* option : main_options())
    std::ranges::move(flags_for(*option, arguments), std::back_inserter(words));
  return words;
}

std::string error_of(const ProcessResult& ended) {
  constexpr std::string_view label = "\nerror: ";
  const std::string all = '\n' + ended.err;
  const std::size_t start = all.rfind(label);
  if (!ended.status || start == std::string::npos) {
    return fmt::format("Its process {}{}.{}", ended.how, ended.was_killed ? ", most likely for lack of memory" : "",
                       with_last_line(ended.err));
  }
  std::string message;
  for (const std::string& line : split(trim(all.substr(start + label.size())), '\n'))
    message += (message.empty() ? "" : " ") + line;
  return message;
}

// Runs this program on each model that is not up to date. A model's failure is recorded in its result, and not thrown.
class Batch {
 public:
  Batch(std::vector<Entry> entries, const Arguments& arguments, Log& log) : arguments_(&arguments), log_(&log) {
    for (Entry& entry : parse_shard(arguments.other.shard).of(std::move(entries))) {
      results_.push_back(
          {.name = entry.name, .model = entry.arguments.files.model, .output = entry.arguments.files.output});
      entries_.push_back(std::move(entry));
    }
    inputs_.resize(entries_.size());
  }

  std::vector<ModelResult> run() && {
    const std::size_t cores = usable_cores();
    parallel_for(entries_.size(), cores,
                 [&](std::size_t at) { as_one_model(at, [&](Log& log) { inspect(at, log); }); });
    check_clashes(entries_, *arguments_);
    if (arguments_->batch.dry_run) return std::move(results_);

    std::vector<std::size_t> pending;
    for (std::size_t at = 0; at < results_.size(); ++at) {
      if (results_[at].status == Status::pending) pending.push_back(at);
    }
    // The largest go first, so that none of them is left to run alone at the end.
    std::ranges::stable_sort(pending, std::greater<>(),
                             [&](std::size_t at) { return inputs_[at].model_bytes + inputs_[at].data_bytes; });
    std::vector<std::uint64_t> needs(pending.size());
    std::ranges::transform(pending, needs.begin(), [&](std::size_t at) { return results_[at].memory_bytes; });
    const std::size_t room = std::max<std::size_t>(cores / arguments_->options.threads.value_or(1), 1);
    if (arguments_->batch.jobs > room)
      log_->warn("--jobs is lowered to {}, since this process may use {}.", room, counted(cores, "core"));
    const std::size_t jobs =
        std::min({arguments_->batch.jobs.value_or(room), room, std::max<std::size_t>(pending.size(), 1)});
    const std::uint64_t memory = usable_memory();
    log_->step("Running {} at a time, in {}", jobs, byte_size(memory));
    schedule(needs, jobs, memory, [&](std::size_t index, bool is_last_try) {
      const std::size_t at = pending[index];
      as_one_model(at, [&](Log& log) { quantize(at, cores / jobs, is_last_try, log); });
      return results_[at].status != Status::pending;
    });
    return std::move(results_);
  }

 private:
  // Whatever goes wrong in `work` fails this model alone.
  template <typename Work>
  void as_one_model(std::size_t at, const Work& work) {
    ModelResult& result = results_[at];
    Log own;
    try {
      work(own);
    } catch (const std::exception& error) {
      result.status = Status::failed;
      result.error = error.what();
    }
    const std::scoped_lock lock(mutex_);
    for (const std::string& warning : own.warnings()) log_->warn("{}: {}", result.name, warning);
    if (result.status != Status::pending) tell_of_end(result);
  }

  // Progress is shown as lines rather than as a bar, since a batch is most often followed in a CI log.
  void tell_of_end(const ModelResult& result) {
    ++ended_;
    if (arguments_->messages.quiet || arguments_->batch.dry_run || result.status == Status::up_to_date) return;
    const std::string line =
        fmt::format("[{}/{}] {}: {}\n", ended_, results_.size(), one_line(result.name), words_for(result.status));
    std::ignore = std::fputs(line.c_str(), stderr);
  }

  void inspect(std::size_t at, Log& log) {
    Entry& entry = entries_[at];
    if (!entry.fault.empty()) fail("{}", entry.fault);
    inputs_[at] = digests_.of(entry.arguments, log);
    entry.sidecars = inputs_[at].sidecars;
    results_[at].memory_bytes = memory_for(entry.arguments, inputs_[at].model_bytes);
    if (auto report =
            arguments_->batch.force ? std::nullopt : recorded_report(entry.arguments, inputs_[at].hash, log)) {
      results_[at].status = Status::up_to_date;
      results_[at].report = std::move(*report);
    } else if (const auto other = other_source_of_output(entry.arguments);
               other && !arguments_->batch.force && !entry.has_named_output) {
      fail("'{}' was made from '{}', and would be lost. Give each of them its own -o, or pass --force.",
           entry.arguments.files.output.string(), other->string());
    }
  }

  // Runs one model. It stays pending if its process was killed and it gets another try.
  void quantize(std::size_t at, std::size_t threads, bool is_last_try, Log& log) {
    ModelResult& result = results_[at];
    const Arguments& arguments = entries_[at].arguments;
    const auto start = std::chrono::steady_clock::now();
    if (arguments.files.output.parent_path() == arguments.files.model.parent_path()) reserve_record(arguments);
    const ProcessResult ended = run_process(command_for(arguments, threads), arguments_->batch.timeout);
    release_record(arguments);
    result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (ended.was_killed && !is_last_try) {
      log.warn("Its process was killed, most likely for lack of memory. It runs again at the end, alone.");
      return;
    }
    const bool missed_gate = ended.status == static_cast<int>(Error::Kind::gate_missed);
    if (ended.status != 0 && !missed_gate) fail("{}", error_of(ended));
    result.report = Json::parse(ended.out);
    for (const Json& warning : result.report.at("warnings")) log.warn("{}", warning.get<std::string>());
    result.status = missed_gate ? Status::gate_missed : Status::done;
    if (missed_gate) {
      result.error = error_of(ended);
    } else {
      write_record(arguments, inputs_[at].hash, result.report);
    }
  }

  const Arguments* arguments_;
  Log* log_;
  std::vector<Entry> entries_;
  std::vector<InputDigests::Inputs> inputs_;
  std::vector<ModelResult> results_;
  InputDigests digests_;
  std::mutex mutex_;
  std::size_t ended_ = 0;
};

}  // namespace

void batch_command(Arguments& arguments, Log& log) {
  auto [entries, earlier_outputs] = make_entries(arguments, log);
  const std::vector<ModelResult> results = Batch(std::move(entries), arguments, log).run();
  std::vector<FileContent> files;
  add_if_wanted(files, arguments.options.report, [&] { return results_json(results); });
  add_if_wanted(files, arguments.batch.junit, [&] { return results_junit(results); });
  write_outputs(std::move(files));

  const std::string left_out =
      earlier_outputs.empty()
          ? ""
          : fmt::format("Not taken as inputs, being outputs: {}\n",
                        quoted_list(earlier_outputs, arguments.messages.verbose > 0 ? earlier_outputs.size() : 3));
  print_summary(arguments, results_text(results) + left_out + wrote_line(arguments.options.report) +
                               wrote_line(arguments.batch.junit));

  std::string errors;
  for (const ModelResult& result : results) {
    if (!result.error.empty()) errors += fmt::format("\n{}: {}", one_line(result.name), result.error);
  }
  const std::ptrdiff_t failed = std::ranges::count(results, Status::failed, &ModelResult::status);
  const std::ptrdiff_t missed = std::ranges::count(results, Status::gate_missed, &ModelResult::status);
  const std::string all = counted(results.size(), "model");
  if (failed > 0) fail("{} of {} could not be made.{}", failed + missed, all, errors);
  if (missed > 0)
    throw Error(Error::Kind::gate_missed,
                fmt::format("{} of {} {} not accurate enough.{}", missed, all, missed == 1 ? "is" : "are", errors));
}

}  // namespace onnxquant
