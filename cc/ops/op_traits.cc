#include "cc/ops/op_traits.h"

namespace txo {
namespace {

struct Row {
  const char* traits;
  const char* ops;
};

constexpr Row kRows[] = {
#include "cc/ops/op_traits.inc"
};

std::vector<std::string> Words(absl::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar(", \n"), absl::SkipEmpty());
}

const absl::flat_hash_map<std::string, OpTraits>& Table() {
  static const auto* table = [] {
    auto* table = new absl::flat_hash_map<std::string, OpTraits>;
    for (const Row& row : kRows) {
      for (const std::string& op : Words(row.ops)) table->try_emplace(op, row.traits);
    }
    return table;
  }();
  return *table;
}

// Through state, a function or a handle, an op can reach code that the graph does not show.
bool MayRunAnything(const std::string& op) {
  const tf::OpDef* definition;
  if (!tf::OpRegistry::Global()->LookUpOpDef(op, &definition).ok()) return true;
  const auto is_function = [](const auto& attr) { return absl::StrContains(attr.type(), "func"); };
  const auto is_handle = [](const auto& input) {
    return input.type() == tf::DT_RESOURCE || input.type() == tf::DT_VARIANT;
  };
  return definition->is_stateful() || absl::c_any_of(definition->attr(), is_function) ||
         absl::c_any_of(definition->input_arg(), is_handle);
}

}  // namespace

OpTraits::OpTraits(absl::string_view words) {
  for (const std::string& word : Words(words)) {
    words_.insert(std::pair<std::string, std::string>(absl::StrSplit(word, '=')));
  }
}

const OpTraits& OpTraits::Of(const std::string& op) {
  static const auto* pure = new OpTraits("unlisted dynamic");
  static const auto* foreign = new OpTraits("unlisted dynamic effect=state foreign");
  const auto row = Table().find(op);
  if (row != Table().end()) return row->second;
  return MayRunAnything(op) ? *foreign : *pure;
}

std::vector<std::string> OpTraits::ListedOps() {
  std::vector<std::string> ops;
  for (const Row& row : kRows) absl::c_move(Words(row.ops), std::back_inserter(ops));
  return ops;
}

const std::string& OpTraits::operator[](absl::string_view trait) const {
  static const auto* none = new std::string;
  const auto word = words_.find(trait);
  return word == words_.end() ? *none : word->second;
}

bool KeepsStock(const std::string& op) {
  static const auto* kept = [] {
    const char* setting = std::getenv("TF_XLA_OPS_KEEP_STOCK");
    return new std::vector<std::string>(Words(setting ? setting : ""));
  }();
  return (absl::c_linear_search(*kept, "all") || absl::c_linear_search(*kept, op)) &&
         !OpTraits::Of(op).Has("own");
}

}  // namespace txo
