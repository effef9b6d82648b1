#include "bench/script_peers.hpp"

#include "datasets/text/json.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

Document answer_to(AskScript ask, const Document& request) {
  Document answer = parse_json(ask(to_json(request).c_str()), "the script's answer");
  if (const Document* error = answer.find("error")) throw Error(error->text());
  return answer;
}

}  // namespace

std::vector<Peer> script_peers(AskScript ask, const PeerInputs& inputs) {
  const Evaluator& evaluator = inputs.evaluator;
  Document names = Document::table();
  for (const auto& [name, node] : evaluator.spec().scope) {
    if (evaluator.slots()[node] != poison) names.set(name, evaluator.value(node));
  }
  Document buffers = Document::table();
  for (const Argument& argument : evaluator.spec().arguments) {
    const BufferArgument* buffer = argument.buffer();
    if (buffer == nullptr || buffer->is_scratch()) continue;
    buffers.set(argument.name, Document::table({{"address", address_of(inputs.buffer(argument.name))},
                                                {"type", evaluator.value(buffer->type)},
                                                {"size", evaluator.integer(buffer->size)}}));
  }
  const Document offer = answer_to(ask, Document::table({{"do", "offer"},
                                                         {"kernel", evaluator.spec().name},
                                                         {"names", names},
                                                         {"buffers", buffers},
                                                         {"stream", address_of(inputs.stream)}}));
  std::vector<Peer> peers;
  for (const Document& peer : offer["peers"].items()) {
    const auto action = [&](const char* verb) {
      return [ask, request = Document::table({{"do", verb}, {"peer", peers.size()}})] { answer_to(ask, request); };
    };
    peers.push_back({peer["name"].text(), action("run"), action("deliver"), static_cast<float>(peer["slack"].real()),
                     peer["unchecked"].text(), peer["counts"].boolean(), peer["preparation_us"].real()});
  }
  return peers;
}

}  // namespace foretune
