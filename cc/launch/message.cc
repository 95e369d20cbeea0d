#include "cc/launch/message.h"

#include "cc/passes/infer_shapes.h"

namespace txo {
namespace {

template <typename T>
void SetField(tf::NameAttrList& message, const char* field, const T& value) {
  tf::SetAttrValue(value, &(*message.mutable_attr())[field]);
}

Functions ParsePlan(const std::string& serialized) {
  Functions functions;
  if (!functions.ParseFromString(serialized) || functions.function().empty())
    throw Error(Code::kInternal, "The function's plan is corrupt");
  return functions;
}

}  // namespace

Question::Question(Flattened given) : flat(std::move(given)) { InferShapes(flat.functions); }

void Question::AddSources(const std::vector<std::string>& library_folders) {
  has_sources = true;
  for (tf::FunctionDef& function : *flat.functions.mutable_function()) {
    for (tf::NodeDef& node : *function.mutable_node_def()) {
      const auto trace = flat.traces.find(node.name());
      if (trace == flat.traces.end() || !trace->second || node.op() == "Const") continue;
      for (const tf::StackFrame& frame : trace->second->ToUncachedFrames()) {
        const auto holds = [&](const std::string& folder) {
          return absl::StartsWith(frame.file_name, folder);
        };
        if (absl::c_none_of(library_folders, holds))
          SetAttr(node, kSourceAttr, absl::StrCat(frame.file_name, ":", frame.line_number));
      }
    }
  }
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
  if (!fields["functions"].s().empty()) answer.functions = ParsePlan(fields["functions"].s());
  return answer;
}

Answer Answer::SavedWith(const tf::FunctionDef& flat) {
  const auto& attrs = flat.attr();
  Answer answer;
  if (attrs.contains(kSavedAnswerAttr)) {
    answer = Parse(attrs.at(kSavedAnswerAttr).s());
  } else if (attrs.contains(kSavedPlanOfVersion1Attr)) {
    answer.functions = ParsePlan(attrs.at(kSavedPlanOfVersion1Attr).s());
  }
  // A gradient's forward function has the saved one's nodes, and more results.
  const auto fits = [&](const tf::OpDef& made) {
    return flat.signature().input_arg_size() == made.input_arg_size() &&
           flat.signature().output_arg_size() == made.output_arg_size();
  };
  return answer.functions && fits(answer.functions->function(0).signature()) ? answer : Answer();
}

tf::NameAttrList MessageOf(const Refusal& refusal) {
  tf::NameAttrList message;
  message.set_name(refusal.kind_name());
  SetField(message, "text", std::string(refusal.status.message()));
  SetField(message, "nodes", refusal.nodes);
  SetField(message, "inputs", refusal.inputs);
  return message;
}

}  // namespace txo
