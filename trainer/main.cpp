#include <nd/core/error.h>
#include <nd/updaters/plugin.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "commands.h"
#include "run/ranks.h"

namespace nd::trainer {
namespace {

constexpr int usage_error = 2;

constexpr const char* examples = R"(Examples:
  nd-train train mlp.toml train.epochs=20 output.dir=runs/long
  nd-train train mlp.toml --resume
  nd-train eval runs/mlp test.csv
  nd-train predict runs/mlp new.csv --output predictions.csv
  mpirun -n 4 nd-train train mlp.toml

`nd-train COMMAND --help` describes a command, and docs/trainer.md the config.)";

void report(std::string cause) {
  std::ranges::replace(cause, '\n', ' ');
  std::fflush(stdout);
  std::fprintf(stderr, "nd-train: %s\n", cause.c_str());
}

int run(int argc, char** argv) {
  Arguments arguments;
  std::vector<std::string> plugins;
  CLI::App app("Trains a neural network from a TOML file, and puts it to use.", "nd-train");
  app.set_version_flag("--version", ND_VERSION);
  app.require_subcommand(0, 1);

  CLI::App* train = app.add_subcommand("train", "Train the model that a config describes");
  train->add_option("config", arguments.config, "A TOML file")->required();
  train->add_option("overrides", arguments.overrides,
                    "Changes to it as key=value, such as train.epochs=3");
  train->add_flag("--resume", arguments.resume, "Go on from the checkpoint in output.dir, if any");

  CLI::App* eval = app.add_subcommand("eval", "Print a model's metrics and confusion matrix");
  CLI::App* predict = app.add_subcommand("predict", "Print a model's predictions as CSV");
  for (CLI::App* command : {eval, predict}) {
    command->add_option("model", arguments.model, "A model.safetensors, or its folder")->required();
    command
        ->add_option(
            "data", arguments.data,
            command == eval ? "A data file, or a .toml config for its test data" : "A data file")
        ->required();
    command->add_option("overrides", arguments.overrides,
                        "How to read it as key=value, such as decimal=,");
  }
  eval->add_option("--labels", arguments.labels, "The file of labels, if they are apart");
  predict->add_option("-o,--output", arguments.output,
                      "Write a file; .npy gets every class's score");

  CLI::App* info =
      app.add_subcommand("info", "Print the SIMD target, the BLAS and the known names");
  for (CLI::App* command : {train, info}) {
    command->add_option("--plugin", plugins, "Load updaters from a shared library")
        ->allow_extra_args(false);
  }
  app.footer(examples);

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty())
      throw CLI::RequiredError("One of train, eval, predict and info");
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    report(std::string(error.what()) + "; see --help");
    return usage_error;
  }

  for (const std::string& path : plugins) updaters::load_plugin(path);
  if (*train) {
    const int signal = train_command(arguments);
    return signal == 0 ? 0 : 128 + signal;
  }
  if (*eval) eval_command(arguments);
  if (*predict) predict_command(arguments);
  if (*info) info_command();
  if (std::fflush(stdout) != 0) throw IoError("cannot write the standard output");
  return 0;
}

}  // namespace
}  // namespace nd::trainer

int main(int argc, char** argv) try {
  // Passing a limit on file sizes is then an error like a full disk, and not sudden death.
  std::signal(SIGXFSZ, SIG_IGN);
  return nd::trainer::run(argc, argv);
} catch (const std::exception& error) {
  nd::trainer::report(error.what());
  nd::trainer::Ranks::abort_others();
  return 1;
}
