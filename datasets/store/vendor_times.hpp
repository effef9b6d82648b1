// The times of the vendor's library. They do not depend on a kernel's revision, so they outlive its edits.
#pragma once

#include "datasets/store/store.hpp"

namespace foretune {

/// By problem: those of every series with this one's kernel, device, cache state and timer. Of several, the newest
/// series' counts.
std::map<Id, VendorTime> vendor_times(const Store& store, const Series& series);
/// Of two times for one problem in one series, the shorter is kept. One that is not usable is dropped.
void add_vendor_time(Store& store, Id series_id, Id problem_id, const VendorTime& time);

}  // namespace foretune
