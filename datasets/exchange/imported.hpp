// Other tuners' results, between reading and storing.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "datasets/measurement.hpp"
#include "datasets/objective.hpp"
#include "datasets/store/combining.hpp"
#include "predictor/spec/spec.hpp"

namespace foretune {

/// A text is empty where the file is to say.
struct ImportOptions {
  std::string format = {};
  std::string kernel = {};
  std::string device = {};
  /// Columns of a table. In Kernel Tuner's and T4 files, `problem` names parameters that are fields of the problem.
  std::vector<std::string> problem = {};
  std::vector<std::string> parameters = {};
  /// The objective's column or metric. "none" says that a table lists winners.
  std::string time = {};
  /// The fields that are batch sizes.
  std::vector<std::string> batch = {};
  /// The kernel's own declaration, if it has one.
  std::shared_ptr<const Spec> spec = {};
  /// Of a time whose name does not say: ns, us, ms or s.
  std::string unit = {};
  bool maximise = false;
};

/// Where a table's objective comes from.
struct Reading {
  NamedObjective objective = {};
  /// The column or metric, and its unit in the file. There is none in a table of winners.
  std::string source = {};
  std::string unit = {};
  /// From the file's unit to the objective's.
  double scale = 1;
  /// Nothing gave the unit of a time, so the format's usual one was taken.
  bool is_assumed = false;
};

/// Numbers each distinct record.
class Records {
 public:
  /// Whole reals become integers.
  std::uint32_t add(Record record);
  const std::vector<Record>& all() const { return all_; }

 private:
  struct Less {
    bool operator()(const Record& a, const Record& b) const;
  };

  std::vector<Record> all_;
  std::map<Record, std::uint32_t, Less> numbers_;
};

/// One kernel on one device.
struct ImportedTable {
  struct Row {
    std::uint32_t problem;
    std::uint32_t configuration;
    /// Until it is stored, `time_us` is the objective's value.
    Measurement measurement;
    /// A position in `Imported::files`.
    std::uint32_t file = 0;
    /// Of two winners of one problem, the one with the higher number is kept.
    std::int64_t recency = 0;
  };

  /// Throws InputError if the table has another objective already.
  void add(Record problem, Record configuration, Measurement measurement, const Reading& how,
           Coverage coverage = Coverage::unknown, bool is_test = false);

  Records problems;
  Records configurations;
  std::vector<Row> rows;
  std::vector<Reading> readings;
  /// For each problem, the most that any file says of it.
  std::vector<Coverage> coverages;
  std::set<std::uint32_t> test_problems;
  /// What the format knows besides names and values, as parts of a spec. Members of `problem` are added to the fields.
  Document traits = Document::table();
  /// Some file or option names the GPU. A number such as 0 does not.
  bool is_named = false;
  /// The file being read.
  std::uint32_t file = 0;
};

struct LeftRows {
  std::size_t count = 0;
  std::string example;
};

/// Whether this is a GPU's position in its machine, such as "0" or "cuda:1", and so says nothing of its kind.
bool is_ordinal(const std::string& device);

struct Imported {
  /// The arguments are what the file says. The options' kernel comes first, and spellings of one device are one.
  ImportedTable& table(const std::string& kernel, const std::string& device);
  /// After all files are read: the options' device chooses among the devices of the files, or renames the only one.
  void choose_device();
  void leave(const std::string& reason, const std::string& place, std::size_t count = 1);

  ImportOptions options;
  /// By kernel, then by device.
  std::map<std::string, std::map<std::string, ImportedTable>> tables = {};
  /// By reason.
  std::map<std::string, LeftRows> left = {};
  std::set<std::string> formats = {};
  std::set<std::string> notes = {};
  std::vector<std::string> files = {};
  /// For each spelling of a device in the files, the name of its table.
  std::map<std::string, std::string> device_names = {};
};

}  // namespace foretune
