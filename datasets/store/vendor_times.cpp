#include "datasets/store/vendor_times.hpp"

namespace foretune {

// The table is made when it is first needed, and earlier releases ignore it.
void add_vendor_time(Store& store, Id series_id, Id problem_id, const VendorTime& time) {
  if (!is_usable_time(time.time_us)) return;
  store.database().run_script(R"sql(
CREATE TABLE IF NOT EXISTS vendor_times (
  series_id INTEGER NOT NULL REFERENCES series, problem_id INTEGER NOT NULL REFERENCES problems,
  vendor TEXT NOT NULL, time_us REAL NOT NULL, PRIMARY KEY (series_id, problem_id)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS vendor_times_copy ON vendor_times (vendor, time_us);
)sql");
  store.database().run(
      "INSERT INTO vendor_times VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
      " SET vendor = excluded.vendor, time_us = excluded.time_us WHERE excluded.time_us < time_us",
      {series_id, problem_id, time.vendor, time.time_us});
}

std::map<Id, VendorTime> vendor_times(const Store& store, const Series& series) {
  std::map<Id, VendorTime> times;
  if (!store.database().integer("SELECT 1 FROM sqlite_master WHERE name = 'vendor_times'")) return times;
  store.database().query(
      "SELECT problem_id, vendor, time_us FROM vendor_times JOIN problems ON problems.id = problem_id"
      " JOIN series ON series.id = series_id JOIN series AS own USING (device_id, cache, timer)"
      " WHERE own.id = ? AND kernel_id = ? ORDER BY series.used_at",
      {series.id, series.kernel_id}, [&](const Row& row) {
        if (is_usable_time(row.real(2))) times[row.integer(0)] = {std::string(row.text(1)), row.real(2)};
      });
  return times;
}

}  // namespace foretune
