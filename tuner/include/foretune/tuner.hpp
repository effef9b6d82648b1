// Every workflow of the foretune command as a function: options in, a result out. Link `foretune::tuner`.
//
// An option is the command's flag of the same name, and an empty one means what leaving the flag out means. Each
// function throws InputError for bad input, Cancelled if its monitor asks to stop, and Error for anything else.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "foretune/collect_result.hpp"
#include "foretune/launcher.hpp"
#include "foretune/monitor.hpp"

namespace foretune::tuner {

using Duration = std::chrono::milliseconds;

/// A list of problems: those in a file, followed by those given here.
struct Problems {
  std::string file = {};
  std::vector<Record> records = {};

  bool empty() const { return file.empty() && records.empty(); }
};

/// What runs the candidates: the GPU, unless there is a replay or a launcher.
struct BackendOptions {
  int gpu = 0;
  /// The state of the L2 cache: "cold" or "warm".
  std::string cache = {};
  /// "cupti" or "events".
  std::string timer = {};
  /// The limits on one run of a candidate, and on compiling one binary.
  Duration timeout{10'000}, compile_timeout{120'000};
  /// Compilers to run at once; 0 for one on each core.
  std::size_t jobs = 0;
  /// A database or archive to take outcomes from.
  std::string replay = {};
  /// The caller's own functions.
  std::optional<Launcher> launcher = {};
  /// Leaves out cuDNN, which is otherwise timed on each problem of `conv2d`.
  bool no_vendor = false;
};

struct CollectOptions {
  /// A built-in kernel's name, a spec file, or a name in the database.
  std::string kernel, db = {};
  /// The problems to sweep. Without any, or with `samples`, that many are drawn with `seed`.
  Problems problems = {};
  std::optional<std::size_t> samples = {};
  std::uint64_t seed = 0;
  /// Whether these are test problems, which are swept twice and never trained on.
  bool test = false;
  /// Measuring ends after this long, or after this many measurements. A budget of 0 is no limit.
  Duration budget{0};
  std::optional<std::size_t> measurements = {};
  /// The device that the GPU must be, or that a replay or a launcher's `time_us` stands for.
  std::string device = {};
  /// GPUs that share the work, such as "0,1,2" or "all"; and the part of the problems to do, as "I/N".
  std::string devices = {}, shard = {};
  BackendOptions backend = {};
  /// "exhaustive" or "guided". If it is empty, `collect` is exhaustive, and `tune` is guided where its limits need it.
  std::string search = {};
};

/// Measures problems into a database. The same call resumes an interrupted one.
CollectResult collect(const CollectOptions& options, const Monitor& monitor = {});

/// How a model is learnt.
struct LearnOptions {
  /// A model to start from. "shipped" stands for the one that answers for this GPU now.
  std::string from = {};
  /// The fraction of the problems to keep out: by default 0.2, or 0 if there are test problems.
  std::optional<double> holdout = {};
  /// Lets the model ask for only this many binaries.
  std::optional<std::size_t> max_binaries = {};
  /// "cpu" or "cuda".
  std::string train_on = {};
  /// Training settings, such as "steps=500".
  std::vector<std::string> set = {};
};

struct TrainOptions {
  /// Without `db`, a built-in kernel's shipped measurements are used. `out` is the model file to write.
  std::string kernel, db = {}, out = {};
  /// Which of the database's measurements to use.
  std::string device = {}, cache = {};
  std::uint64_t seed = 0;
  /// With `max_binaries`, the problems to cover.
  Problems problems = {};
  LearnOptions learn = {};
};

/// What a cap on binaries costs on some problems.
struct CapCost {
  /// The geometric mean of the share of optimum that the best allowed configuration reaches.
  double share = 1;
  /// How many problems have an allowed configuration, and how many have none.
  std::size_t problems = 0, uncovered = 0;
};

struct TrainResult {
  std::string model;
  /// The file's size, the problems that were learnt, and those that were kept out.
  std::size_t bytes = 0, problems = 0, held_out = 0;
  /// With `max_binaries`: how many binaries are allowed, how many were measured, and what the cap costs.
  std::size_t binaries = 0, all_binaries = 0;
  std::optional<CapCost> training_cost = {}, held_out_cost = {};
  double seconds = 0;
  std::int64_t peak_memory_bytes = 0;
  /// The settings that were used.
  Record settings = {};
};

/// Trains in a process of its own, so that the caller need not link LibTorch. An old model stays until the new is
/// whole.
TrainResult train(const TrainOptions& options, const Monitor& monitor = {});

struct CompareOptions {
  /// Without `db` or `model`, the shipped ones are used; for a spec file, the model beside it.
  std::string kernel, db = {}, model = {}, device = {};
  /// Score only these problems; and only "test" or "holdout" ones.
  Problems problems = {};
  std::string only = {};
  /// How many choices `best_of_top` picks from, and the width of the beam search.
  std::size_t top = 1, beam = 0;
  /// "decoder" or "scorer", to score the model's other part alone.
  std::string without = {};
  /// Whether to time each prediction and each winner again, on `backend`.
  bool live = false;
  BackendOptions backend = {};
};

/// Of shares of optimum, each being the best time over the time of the chosen configuration.
struct Shares {
  double geomean = 0, p5 = 0, worst = 0;
};

struct Score {
  /// Nothing for a table of winners with no times.
  std::optional<Shares> shares;
  /// The fractions of choices, and of their parameters, that are the winner's.
  double exact = 0, parameter_accuracy = 0;
};

struct ComparedCase {
  Record problem;
  std::string device;
  Record predicted, winner;
  /// The winner's time; the prediction's share, by the stored times, by the model's estimate and by fresh times; and
  /// the baselines' shares.
  std::optional<double> best_us, share, expected_share, live_share, best_fixed_share, nearest_share;
  /// The winner's value, if the objective is not a time.
  std::optional<double> best = {};
};

/// How well the model knows its own errors.
struct Calibration {
  double mean_expected_share = 0, mean_share = 0;
  /// The part of all loss that lies in the tenth of the predictions with the lowest expected share.
  double loss_in_least_trusted_tenth = 0;
};

/// The model against the vendor's library, on the scored problems that have its time.
struct VendorScore {
  std::string name;
  /// How many there are, and on how many the model expects the library to win.
  std::size_t problems = 0, left_to_vendor = 0;
  /// The library's time over that of the model's pick, which may be the library; over that of the predicted
  /// configuration; and over the shorter of the two.
  Shares picked, always_own, faster;
};

struct CompareResult {
  std::string kernel;
  std::vector<std::string> devices;
  std::vector<ComparedCase> cases;
  /// The prediction; and the best of the model's first `top` choices, picked with the answer known.
  Score model, best_of_top;
  /// The one configuration that did best in training, and the winner of the most similar training problem. Nothing if
  /// the database has too few problems to learn them from.
  std::optional<Score> best_fixed, nearest;
  /// The sweeps' own winners in a second sweep, which is what noise allows; and the prediction by fresh times.
  std::optional<Score> remeasured, live;
  std::optional<Calibration> expected;
  /// How often the model chose a configuration that failed on the problem. Each scores as the slowest that ran.
  std::size_t failed_choices = 0;
  /// The objective, if it is not a time. A share is then the chosen value over the best if it is maximised.
  std::string objective = {};
  bool maximised = false;
  /// False for an imported table with no complete sweep to score, where shares are of the best result that it has.
  bool exhaustive = true;
  std::optional<VendorScore> vendor = {};
};

/// Scores a model against exhaustive search, on the complete sweeps that it was not trained on.
CompareResult compare(const CompareOptions& options, const Monitor& monitor = {});

struct TuneOptions {
  /// Without a `db` or an `out`, they are the spec's name with .db and .ftm.
  CollectOptions collect;
  std::string out = {};
  LearnOptions learn = {};
  /// Starts from the model in use, and keeps the new one where this user's programs find it, unless it is slower.
  bool install = false;
};

/// How a new model did against the one in use, or else against the spec's default configuration.
struct InstallResult {
  /// Where it is installed; empty if it was slower.
  std::string file;
  /// The geometric mean of the old choice's time over the new one's, on this many problems.
  double speedup = 1;
  std::size_t problems = 0;
};

struct TuneResult {
  std::string model, db;
  /// Nothing if no problem that was kept out of training has a complete sweep.
  std::optional<CompareResult> comparison;
  std::optional<InstallResult> install = {};
  /// What was measured, and how.
  std::optional<CollectResult> collected = {};
};

/// Collects, trains and compares. A search that is guided starts from the earlier model, if there is one.
TuneResult tune(const TuneOptions& options, const Monitor& monitor = {});

struct InstalledOptions {
  /// Only this kernel's models, and only those of this device.
  std::string kernel = {}, device = {};
};

struct InstalledModel {
  std::string kernel, device, file;
  /// Why programs pass it over; empty if they use it.
  std::string fault = {};
};

/// Lists the models that `tune` has installed for this user.
std::vector<InstalledModel> installed_models(const InstalledOptions& options = {}, const Monitor& monitor = {});

/// Removes a kernel's installed models, and returns them. Their measurements are kept.
std::vector<InstalledModel> uninstall(const InstalledOptions& options, const Monitor& monitor = {});

struct RecheckOptions {
  std::string kernel, db = {}, model = {};
  /// How many measured problems to time again.
  std::size_t samples = 40;
  std::uint64_t seed = 0;
  BackendOptions backend = {};
};

struct RecheckResult {
  /// False if a prediction fails, or the share has dropped by more than 0.02.
  bool holds = false;
  std::size_t problems = 0, failures = 0;
  /// The predictions' share of optimum by the stored and by the fresh times, and their fresh over their stored times.
  double share_then = 0, share_now = 0, time_ratio = 0;
  std::string toolchain_then = {}, toolchain_now = {};
};

/// Says whether a model still holds after a change of driver or compiler.
RecheckResult recheck(const RecheckOptions& options, const Monitor& monitor = {});

struct ImportOptions {
  /// Files, folders or tar archives, plain or compressed.
  std::vector<std::string> files;
  std::string db;
  /// Each is taken from the file if it is empty.
  std::string format = {}, kernel = {}, device = {};
  /// The columns that describe a problem, that make a configuration, and that are batch sizes.
  std::vector<std::string> problem = {}, parameters = {}, batch = {};
  /// The objective's column or metric, and its unit if it is a time that names none: "ns", "us", "ms" or "s".
  std::string time = {}, unit = {};
  /// Whether more of the objective is better. A rate such as GB/s is maximised anyway.
  bool maximise = false;
};

struct ImportResult {
  /// One kernel on one device.
  struct Table {
    std::string kernel, device;
    /// `incomplete` counts the problems that lack some configurations, and so have no known optimum.
    std::size_t problems = 0, taken = 0, added = 0, incomplete = 0;
    /// What was understood. `objective` is "time" or the name of another, and is empty for a table of winners.
    /// `column` and `unit` are those of the first file.
    std::vector<std::string> fields = {}, parameters = {};
    std::string objective = {}, column = {}, unit = {};
    bool maximised = false;
  };
  /// Rows that were left out for one reason, with the place of the first.
  struct Reason {
    std::string reason, example;
    std::size_t rows = 0;
  };

  std::string format;
  /// Rows that were taken, those of them that are failed runs, measurements that are new, and rows that were left out.
  std::size_t taken = 0, failed_runs = 0, added = 0, left = 0;
  std::vector<Table> tables = {};
  std::vector<Reason> reasons = {};
};

/// Adds other tuners' results to a database: all of the files, or none.
ImportResult import_files(const ImportOptions& options, const Monitor& monitor = {});

struct ExportOptions {
  /// `format` is "csv", "t4" or "archive" for measurements, and "vllm", "sglang" or "header" for a model's predictions.
  /// "model" is the part of a model that serves one device.
  std::string kernel, format, out;
  std::string db = {}, model = {}, device = {}, cache = {};
  /// For a header, the problems that it must cover. For vLLM, the layer as words such as "E=8".
  Problems problems = {};
  std::vector<std::string> layer = {};
};

struct ExportResult {
  std::string file;
  std::size_t bytes = 0;
};

/// Writes measurements or predictions in another format.
ExportResult export_file(const ExportOptions& options, const Monitor& monitor = {});

}  // namespace foretune::tuner
