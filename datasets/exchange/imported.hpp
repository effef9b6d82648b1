// Other tuners' results, between reading and storing.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "datasets/measurement.hpp"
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
  std::string time = {};
  /// The fields that are batch sizes.
  std::vector<std::string> batch = {};
  /// The kernel's own declaration, if it has one.
  std::shared_ptr<const Spec> spec = {};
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
    Measurement measurement;
  };

  void add(Record problem, Record configuration, Measurement measurement, bool is_test = false);

  Records problems;
  Records configurations;
  std::vector<Row> rows;
  std::set<std::uint32_t> test_problems;
  /// Problems whose search was cut short.
  std::set<std::uint32_t> unfinished_problems;
  /// What the format knows besides names and values, as parts of a spec. Members of `problem` are added to the fields.
  Document traits = Document::table();
};

struct LeftRows {
  std::size_t count = 0;
  std::string example;
};

struct Imported {
  /// The options' kernel and device come before these, which are what the file says.
  ImportedTable& table(const std::string& kernel, const std::string& device);
  void leave(const std::string& reason, const std::string& place, std::size_t count = 1);

  ImportOptions options;
  /// By kernel, then by device.
  std::map<std::string, std::map<std::string, ImportedTable>> tables = {};
  /// By reason.
  std::map<std::string, LeftRows> left = {};
  std::set<std::string> formats = {};
  std::set<std::string> notes = {};
};

}  // namespace foretune
