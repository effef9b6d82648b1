// The tuner's workflows. Options, results and callbacks cross as JSON.
#include <atomic>
#include <bit>

#include "collector/worker/messages.hpp"
#include "datasets/text/json.hpp"
#include "predictor/c_api.hpp"
#include "python/bridge/call.hpp"
#include "tuner/flags.hpp"
#include "tuner/rankers.hpp"
#include "tuner/results.hpp"

namespace foretune::python {
namespace {

/// The answer is valid until the next question.
using Ask = const char* (*)(const char* question);

Document answer_of(Ask ask, const char* callback, Document argument) {
  const std::string question = to_json(Document::table({{"callback", callback}, {"argument", std::move(argument)}}));
  const Document answer = parse_json(ask(question.c_str()), "Python's answer");
  if (answer.find("stop") != nullptr) throw Cancelled();
  if (const Document* error = answer.find("error")) throw Error(error->text());
  return answer["value"];
}

Document candidate_document(const Candidate& candidate) {
  Document buffers = Document::table();
  for (const auto& [name, address, type, elements] : candidate.buffers)
    buffers.set(name, Document::Array{std::bit_cast<std::int64_t>(address), type, elements});
  return Document::table({{"problem", candidate.problem}, {"config", candidate.configuration}, {"buffers", buffers}});
}

// `given` names the functions that Python has, and their version.
Launcher launcher_of(const Document& given, Ask ask) {
  const auto function = [&](const char* name) -> std::function<Document(const Candidate&)> {
    if (given.find(name) == nullptr) return {};
    return [=](const Candidate& candidate) { return answer_of(ask, name, candidate_document(candidate)); };
  };
  Launcher launcher{.version = given["version"].text()};
  if (const auto launch = function("launch")) launcher.launch = launch;
  if (const auto reference = function("reference")) launcher.reference = reference;
  if (const auto time = function("time_us"))
    launcher.time_us = [=](const Candidate& each) { return time(each).real(); };
  return launcher;
}

template <typename Options, typename Result>
Document perform(Result (*workflow)(const Options&, const Monitor&), const Document& request, Ask ask,
                 const Monitor& monitor) {
  Options options;
  tuner::read_flags(tuner::flags_of(options), request["options"]);
  if (const Document* launcher = request.find("launcher")) {
    if constexpr (requires { options.backend; }) {
      options.backend.launcher = launcher_of(*launcher, ask);
    } else if constexpr (requires { options.collect; }) {
      options.collect.backend.launcher = launcher_of(*launcher, ask);
    } else {
      throw InputError("this function launches nothing");
    }
  }
  return tuner::to_document(workflow(options, monitor));
}

}  // namespace

extern "C" foretune_status foretune_python_workflow(const char* request_json, Ask ask, const std::atomic<int>* stop,
                                                    const char** result) {
  return status_of([&] {
    const Document request = parse_json(request_json, "the options");
    const Monitor monitor{[&](const Progress& progress) { answer_of(ask, "progress", to_document(progress)); },
                          [&](const std::string& note) { answer_of(ask, "note", note); }, [&] { return *stop != 0; }};
    const auto offer = [&](std::string_view name, auto workflow) {
      if (request["workflow"].text() == name) *result = answer_with(perform(workflow, request, ask, monitor));
    };
    offer("collect", tuner::collect);
    offer("train", tuner::train);
    offer("compare", tuner::compare);
    offer("tune", tuner::tune);
    offer("installed", tuner::installed_models);
    offer("uninstall", tuner::uninstall);
    offer("recheck", tuner::recheck);
    offer("import", tuner::import_files);
    offer("export", tuner::export_file);
    if (request["workflow"].text() == "rankers") tuner::train_rankers(request["jobs"], monitor);
  });
}

}  // namespace foretune::python
