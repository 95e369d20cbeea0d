// What the launch and the planner tell each other. Each message is a NameAttrList, whose fields
// tf_xla_ops/_planner/message.py lists.
#ifndef TXO_LAUNCH_MESSAGE_H_
#define TXO_LAUNCH_MESSAGE_H_

#include "cc/lowering/refusal.h"
#include "cc/passes/flatten.h"

namespace txo {

// Version 1 had no message: a saved plan was only its functions.
inline constexpr int kMessageVersion = 2;

struct Question {
  // Infers the shapes. Each variable among the arguments should have its `handle_data`.
  explicit Question(Flattened flat);

  // Puts on each node the innermost line of its stack trace that is outside these folders.
  void AddSources(const std::vector<std::string>& library_folders);

  std::string Serialized(const std::vector<Refusal>& refusals) const;

  Flattened flat;
  bool has_sources = false;
};

struct Answer {
  static Answer Parse(const std::string& serialized);

  // The one that was stored when the flat function was saved, by any version.
  static Answer SavedWith(const tf::FunctionDef& flat);

  std::optional<Functions> functions;  // None if the planner has nothing to change.
  std::string notice;                  // A line for the user's log.
  // If there are any, the planner wants to be asked again, with sources outside these folders.
  std::vector<std::string> library_folders;
};

tf::NameAttrList MessageOf(const Refusal& refusal);

}  // namespace txo

#endif  // TXO_LAUNCH_MESSAGE_H_
