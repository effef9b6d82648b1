// The forms in which values cross between the collector and a worker.
#pragma once

#include <chrono>
#include <cstdint>

#include "collector/rig.hpp"
#include "foretune/monitor.hpp"
#include "kernels/compile/cubin.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/device_properties.hpp"

namespace foretune {

inline Document to_document(const RigSettings& settings) {
  return Document::table({{"gpu", settings.gpu},
                          {"cache", static_cast<int>(settings.cache)},
                          {"timeout_ms", settings.timeout.count()},
                          {"use_events", settings.use_events}});
}

inline RigSettings settings_from_document(const Document& document) {
  return {static_cast<int>(document["gpu"].integer()), static_cast<CacheState>(document["cache"].integer()),
          std::chrono::milliseconds(document["timeout_ms"].integer()), document["use_events"].boolean()};
}

inline Document to_document(const RigIdentity& identity) {
  return Document::table(
      {{"device", to_document(identity.device)}, {"timer", identity.timer}, {"driver", identity.driver}});
}

inline RigIdentity identity_from_document(const Document& document) {
  return {device_from_document(document["device"]), document["timer"].text(), document["driver"].text()};
}

inline Document to_document(const Progress& progress) {
  return Document::table({{"step", progress.step}, {"fraction", progress.fraction}, {"detail", progress.detail}});
}

inline Document to_document(const Measurement& measurement) {
  return Document::Array{static_cast<int>(measurement.outcome), measurement.time_us, measurement.repeats,
                         measurement.detail};
}

inline Measurement measurement_from_document(const Document& document) {
  const Document::Array& parts = document.items();
  return {static_cast<Outcome>(parts.at(0).integer()), parts.at(1).real(), parts.at(2).integer(), parts.at(3).text()};
}

inline Document to_document(const FunctionFacts& facts) {
  Document::Array variables;
  for (const auto& [name, symbol, bytes] : facts.variables)
    variables.emplace_back(Document::Array{name, symbol, bytes});
  return Document::Array{
      facts.code_hash, facts.registers, facts.static_shared_bytes, facts.stack_bytes, bytes_of(facts.parameter_bytes),
      variables};
}

inline FunctionFacts facts_from_document(const Document& document) {
  const Document::Array& parts = document.items();
  const auto word = [&](std::size_t i) { return static_cast<std::uint32_t>(parts.at(i).integer()); };
  FunctionFacts facts{parts.at(0).text(), word(1), word(2), word(3),
                      vector_from_bytes<std::uint32_t>(parts.at(4).text())};
  for (const Document& variable : parts.at(5).items()) {
    const Document::Array& items = variable.items();
    facts.variables.push_back(
        {items.at(0).text(), items.at(1).text(), static_cast<std::uint64_t>(items.at(2).integer())});
  }
  return facts;
}

}  // namespace foretune
