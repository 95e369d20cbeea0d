#include "cc/launch/message.h"

#include "cc/passes/infer_shapes.h"
#include "cc/runtime/python.h"

namespace txo {
namespace {

// As in tf_xla_ops/_callbacks.py.
constexpr int64_t kPlannerKey = 0, kLogKey = 1, kMonitorKey = 2;

std::string AskPython(int64_t key, std::string request) {
  MessageSink sink;
  CallPython(key, "the planner", {{DType::kUint8, {int64_t(request.size())}, request.data()}}, sink,
             Caller());
  if (sink.message.values.empty()) return "";
  return {sink.message.values[0].as<char>(), size_t(sink.message.values[0].size())};
}

Functions ParsePlan(const std::string& serialized) {
  Functions functions;
  if (!functions.ParseFromString(serialized) || functions.function().empty())
    throw Error(Code::kInternal, "The function's plan is corrupt");
  return functions;
}

const tf::AttrValue& FieldOf(const tf::NameAttrList& message, const char* field) {
  const auto found = message.attr().find(field);
  return found == message.attr().end() ? tf::AttrValue::default_instance() : found->second;
}

// A fallback that lists no nodes or no inputs is for any.
bool Covers(const tf::NameAttrList& fallback, const Refusal& refusal) {
  const auto& nodes = FieldOf(fallback, "nodes").list().s();
  const auto& inputs = FieldOf(fallback, "inputs").list().i();
  return absl::c_linear_search(FieldOf(fallback, "kinds").list().s(), refusal.kind_name()) &&
         (nodes.empty() || absl::c_equal(nodes, refusal.nodes)) &&
         (inputs.empty() || absl::c_equal(inputs, refusal.inputs));
}

std::string SourceOf(const tf::NodeDef& node, const std::vector<tf::StackFrame>& frames,
                     const std::vector<std::string>& library_folders) {
  std::string line;
  size_t layers = 0, layers_around_line = 0;
  for (const tf::StackFrame& frame : frames) {
    const auto holds = [&](const std::string& folder) {
      return absl::StartsWith(frame.file_name, folder);
    };
    layers +=
        frame.function_name == "__call__" && absl::EndsWith(frame.file_name, "/layers/layer.py");
    if (absl::c_any_of(library_folders, holds)) continue;
    line = absl::StrCat(frame.file_name, ":", frame.line_number);
    layers_around_line = layers;
  }
  if (layers == layers_around_line) return line;
  // The line only calls a Keras model. Each layer on the way has added its name to the node's.
  std::vector<std::string> scopes = absl::StrSplit(node.name(), '/', [](absl::string_view scope) {
    return !absl::StrContains(scope, "PartitionedCall");
  });
  scopes.resize(std::min(layers, scopes.size()));
  return absl::StrCat(line, line.empty() ? "" : ", ", "in the layer ", absl::StrJoin(scopes, "/"));
}

}  // namespace

Question::Question(Flattened given) : flat(std::move(given)) { InferShapes(flat.functions); }

void Question::AddSources(const std::vector<std::string>& library_folders) {
  has_sources = true;
  for (tf::FunctionDef& function : *flat.functions.mutable_function()) {
    for (tf::NodeDef& node : *function.mutable_node_def()) {
      const auto trace = flat.traces.find(node.name());
      if (trace == flat.traces.end() || !trace->second || node.op() == "Const") continue;
      const std::string source = SourceOf(node, trace->second->ToUncachedFrames(), library_folders);
      if (!source.empty()) SetAttr(node, kSourceAttr, source);
    }
  }
}

Answer Question::Ask(const std::vector<Refusal>& refusals) {
  const Answer answer = Answer::Parse(AskPython(kPlannerKey, Serialized(refusals)));
  if (answer.library_folders.empty()) return answer;
  AddSources(answer.library_folders);
  return Answer::Parse(AskPython(kPlannerKey, Serialized(refusals)));
}

std::string Question::Serialized(const std::vector<Refusal>& refusals) const {
  tf::NameAttrList message;
  message.set_name("question");
  SetField(message, "version", kMessageVersion);
  SetField(message, "functions", flat.functions.SerializeAsString());
  SetField(message, "has_sources", has_sources);
  auto& list = *(*message.mutable_attr())["refusals"].mutable_list();
  for (const Refusal& refusal : refusals) *list.add_func() = MessageOf(refusal);
  return message.SerializeAsString();
}

Answer Answer::Parse(const std::string& serialized) {
  tf::NameAttrList message;
  if (!message.ParseFromString(serialized))
    throw Error(Code::kInternal, "The function's plan is corrupt");
  auto& fields = *message.mutable_attr();
  if (fields["version"].i() != kMessageVersion) {
    throw Error(Code::kFailedPrecondition, "The function's plan has version ",
                fields["version"].i(), ", and this library reads versions up to ", kMessageVersion,
                ". Upgrade tf_xla_ops");
  }
  const auto& folders = fields["library_folders"].list().s();
  Answer answer{std::nullopt, "", {folders.begin(), folders.end()}};
  answer.notice = fields["notice"].s();
  const auto& fallbacks = fields["fallbacks"].list().func();
  answer.fallbacks.assign(fallbacks.begin(), fallbacks.end());
  if (!fields["functions"].s().empty()) answer.functions = ParsePlan(fields["functions"].s());
  return answer;
}

std::optional<Answer> Answer::SavedWith(const tf::FunctionDef& flat,
                                        const std::vector<Refusal>& refusals) {
  const auto& attrs = flat.attr();
  Answer answer;
  if (attrs.contains(kSavedAnswerAttr)) {
    answer = Parse(attrs.at(kSavedAnswerAttr).s());
  } else if (attrs.contains(kSavedPlanOfVersion1Attr)) {
    answer.functions = ParsePlan(attrs.at(kSavedPlanOfVersion1Attr).s());
  } else {
    return std::nullopt;
  }
  for (const Refusal& refusal : refusals) {
    const auto fallback = absl::c_find_if(
        answer.fallbacks, [&](const auto& foreseen) { return Covers(foreseen, refusal); });
    if (fallback == answer.fallbacks.end()) return std::nullopt;
    answer = Parse(FieldOf(*fallback, "answer").s());
  }
  // A gradient's forward function has the saved one's nodes, and more results.
  const tf::OpDef& made = (answer.functions ? answer.functions->function(0) : flat).signature();
  const bool fits = flat.signature().input_arg_size() == made.input_arg_size() &&
                    flat.signature().output_arg_size() == made.output_arg_size();
  return fits ? std::optional(std::move(answer)) : std::nullopt;
}

bool Answer::HasFallbackFor(Refusal::Kind kind) const {
  return absl::c_any_of(fallbacks,
                        [&](const auto& foreseen) { return Covers(foreseen, Refusal{kind}); });
}

Introduction Introduction::Of(const std::string& function) {
  if (!Python()) return {};
  tf::NameAttrList message;
  message.set_name("introduction");
  SetField(message, "function", function);
  message.ParseFromString(AskPython(kMonitorKey, message.SerializeAsString()));
  auto& fields = *message.mutable_attr();
  return {fields["is_strict"].b(), fields["is_retrace"].b()};
}

void MissReport::Send() const {
  if (!Python()) return;
  tf::NameAttrList message;
  message.set_name("misses");
  SetField(message, "function", function);
  SetField(message, "signatures", signatures);
  SetField(message, "ran_uncompiled", ran_uncompiled);
  SetField(message, "is_part", is_part);
  SetField(message, "shapes", shapes);
  SetField(message, "values", values);
  AskPython(kMonitorKey, message.SerializeAsString());
}

void Announce(std::string notice) {
  if (Python()) {
    AskPython(kLogKey, std::move(notice));
  } else {
    LOG(WARNING) << notice;
  }
}

tf::NameAttrList MessageOf(const Refusal& refusal) {
  tf::NameAttrList message;
  message.set_name(refusal.kind_name());
  SetField(message, "text", std::string(refusal.status.message()));
  SetField(message, "summary", refusal.Summary());
  SetField(message, "nodes", refusal.nodes);
  SetField(message, "inputs", refusal.inputs);
  return message;
}

}  // namespace txo
