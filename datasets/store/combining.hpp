// The checks that import and merge both apply when results join those of a database.
#pragma once

#include <set>

#include "datasets/store/store.hpp"

namespace foretune {

/// "A100", "a100" and "NVIDIA A100" are one device, which goes by the name that its driver reports.
bool is_same_device(const std::string& a, const std::string& b);
std::string usual_device_name(const std::string& name);
/// The device of an imported series among these that has another spelling of its name; else `device` itself.
Device device_among(const std::vector<Series>& series, const Device& device);

/// Throws InputError unless both hold the same: foretune's own measurements, winners, or the values of one objective.
void check_same_kind(const Series& present, const Series& added, const std::string& origin);

/// To within the rounding of an archive.
bool is_same_result(const Measurement& a, const Measurement& b);
/// Which of two results of one configuration stands, whichever came first. A failure that shows the configuration to be
/// unsound beats a time, and a time beats any other failure. Of two times, that of more runs stands, and else the
/// better.
bool prevails(const Measurement& a, const Measurement& b, bool is_imported);

/// What a file says of the search behind a sweep.
enum class Coverage : std::uint8_t {
  /// It was cut short, or tried only a sample.
  partial,
  /// Nothing, so the sweep is complete if it has every configuration that its series has.
  unknown,
  /// It tried everything that is valid for its problem.
  whole,
};

/// Decides which sweeps of an imported series are complete. Made before anything is added to the series.
class Completeness {
 public:
  Completeness(Store& store, Series series);

  /// What the flags of a stored series say, by sweep.
  static std::map<Id, Coverage> of(const Store& store, const Series& series);

  void claim(Id sweep_id, Coverage coverage);
  /// Marks every sweep, and returns those that are not complete.
  std::set<Id> settle();

 private:
  Store& store_;
  Series series_;
  std::map<Id, Coverage> before_;
  std::map<Id, Coverage> claims_;
};

}  // namespace foretune
