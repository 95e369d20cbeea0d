// What the launch and the planner tell each other. Each message is a NameAttrList, whose fields
// tf_xla_ops/_planner/message.py lists.
#ifndef TXO_LAUNCH_MESSAGE_H_
#define TXO_LAUNCH_MESSAGE_H_

#include "cc/lowering/refusal.h"
#include "cc/passes/flatten.h"

namespace txo {

// Version 1 had no message: a saved plan was only its functions.
inline constexpr int kMessageVersion = 2;

template <typename T>
void SetField(tf::NameAttrList& message, const char* field, const T& value) {
  tf::SetAttrValue(value, &(*message.mutable_attr())[field]);
}

struct Answer;

struct Question {
  // Infers the shapes. Each variable among the arguments should have its `handle_data`.
  explicit Question(Flattened flat);

  // Puts on each node the innermost line of its stack trace that is outside these folders, and
  // the Keras layer that this leads to.
  void AddSources(const std::vector<std::string>& library_folders);

  // Needs Python.
  Answer Ask(const std::vector<Refusal>& refusals);

  std::string Serialized(const std::vector<Refusal>& refusals) const;

  Flattened flat;
  bool has_sources = false;
};

struct Answer {
  static Answer Parse(const std::string& serialized);

  // The one that was stored when the flat function was saved, by any version, for a call that has
  // met these refusals. Nothing if none was.
  static std::optional<Answer> SavedWith(const tf::FunctionDef& flat,
                                         const std::vector<Refusal>& refusals);

  bool HasFallbackFor(Refusal::Kind kind) const;

  std::optional<Functions> functions;  // None if the planner has nothing to change.
  std::string notice;                  // A line for the user's log.
  // If there are any, the planner wants to be asked again, with sources outside these folders.
  std::vector<std::string> library_folders;
  // Only in a saved answer: refusals, each with the serialized answer that follows it.
  std::vector<tf::NameAttrList> fallbacks = {};
};

// The next two are for tf_xla_ops/_monitor.py.

// What Python knows of a function whose kernel is about to run for the first time.
struct Introduction {
  static Introduction Of(const std::string& function);

  bool is_strict = false, is_retrace = false;
};

// A function keeps missing its compiled code.
struct MissReport {
  void Send() const;

  std::string function;
  int64_t signatures;
  bool ran_uncompiled, is_part;
  std::vector<std::string> shapes = {}, values = {};  // The names of the arguments that vary.
};

// Puts a plan's notice into the user's log.
void Announce(std::string notice);

tf::NameAttrList MessageOf(const Refusal& refusal);

}  // namespace txo

#endif  // TXO_LAUNCH_MESSAGE_H_
