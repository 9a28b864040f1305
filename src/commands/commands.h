#pragma once

#include "commands/options/arguments.h"

namespace onnxquant {

// There is one file for each command. A command does its work, writes its files, and prints its summary.

void quantize_command(Arguments& arguments, Log& log);
void tune_command(Arguments& arguments, Log& log);
void record_command(Arguments& arguments, Log& log);
void try_command(Arguments& arguments, Log& log);
void calibrate_command(Arguments& arguments, Log& log);
void sample_command(Arguments& arguments, Log& log);
void preprocess_command(Arguments& arguments, Log& log);
void print_command(Arguments& arguments, Log& log);
void select_command(Arguments& arguments, Log& log);
void compare_command(Arguments& arguments, Log& log);
void profile_command(Arguments& arguments, Log& log);
void plot_command(Arguments& arguments, Log& log);
void batch_command(Arguments& arguments, Log& log);

}  // namespace onnxquant
