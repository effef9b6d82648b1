#include "predictor/model.hpp"

#include <algorithm>
#include <cstdlib>

namespace foretune {

bool Model::was_trained_on(const Record& problem, const std::string& device_name) const {
  return std::binary_search(trained_groups.begin(), trained_groups.end(),
                            group_hash(*spec, bind_problem(*spec, problem), device_name));
}

std::vector<ListedConfiguration> Model::listed_for(const Device& device) const {
  std::vector<std::int64_t> architectures;
  for (const auto& entry : resources) architectures.push_back(entry.first);
  std::stable_sort(architectures.begin(), architectures.end(), [&](std::int64_t a, std::int64_t b) {
    return std::abs(a - device.architecture) < std::abs(b - device.architecture);
  });
  std::vector<ListedConfiguration> list;
  list.reserve(configurations.size());
  for (std::size_t i = 0; i < configurations.size(); ++i) {
    const auto recorded = std::find_if(architectures.begin(), architectures.end(), [&](std::int64_t architecture) {
      return !resources.at(architecture)[i].empty();
    });
    list.push_back({configurations[i],
                    recorded == architectures.end() ? std::vector<Resources>{} : resources.at(*recorded)[i],
                    static_cast<std::uint32_t>(i)});
  }
  return list;
}

std::unique_ptr<Space> Model::space_for(const Device& device) const {
  return configurations.empty() ? open_space() : listed_space(*spec, device, listed_for(device));
}

}  // namespace foretune
