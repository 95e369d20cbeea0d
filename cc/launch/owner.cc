#include "cc/launch/owner.h"

#include "cc/launch/message.h"
#include "cc/launch/shared_streams.h"
#include "cc/passes/faster/kernels.h"

namespace txo {
namespace {

// An id, not an address: a graph from a file could have any attribute.
constexpr char kOwnerAttr[] = "_txo_owner", kPartNameAttr[] = "_txo_part_name";

struct Owners {
  static Owners& All() {
    static auto* owners = new Owners;
    return *owners;
  }

  std::mutex mutex;
  std::map<int64_t, std::weak_ptr<Owner>> by_id;
  int64_t last_id = 0;
};

double Patience() {
  const char* setting = std::getenv("TF_XLA_OPS_PATIENCE");
  double patience;
  return setting && absl::SimpleAtod(setting, &patience) && patience >= 0 ? patience : 1;
}

}  // namespace

std::shared_ptr<Owner> Owner::Make(const std::string& function) {
  const Introduction news = Introduction::Of(function);
  const auto owner = std::make_shared<Owner>();
  owner->function = function;
  owner->record = Record::Of(function);
  owner->patience = KeepsStock("all") ? 0 : Patience();
  owner->is_strict = news.is_strict;
  owner->is_retrace = news.is_retrace;
  Owners& all = Owners::All();
  std::lock_guard lock(all.mutex);
  all.by_id[owner->id = ++all.last_id] = owner;
  return owner;
}

std::shared_ptr<Owner> Owner::Of(const tf::NodeDef& node) {
  if (!node.attr().contains(kOwnerAttr)) return nullptr;
  Owners& all = Owners::All();
  std::lock_guard lock(all.mutex);
  const auto found = all.by_id.find(node.attr().at(kOwnerAttr).i());
  return found == all.by_id.end() ? nullptr : found->second.lock();
}

Owner::~Owner() {
  std::lock_guard lock(Owners::All().mutex);
  Owners::All().by_id.erase(id);
}

int Member::ShareWith(Functions& functions, const std::string& name,
                      const tf::FunctionLibraryRuntime& runtime) const {
  int parts = 0;
  ForEachHostNode(functions, name, [&](tf::NodeDef& node) {
    if (node.attr().contains("_XlaMustCompile")) {
      SetAttr(node, kPartNameAttr, Concat(part, part.empty() ? "" : ".", ++parts));
    } else if (IsAccelerator(*runtime.device())) {
      return;
    } else if (!ShareStream(node)) {
      return UseFasterKernel(node);
    }
    SetAttr(node, kOwnerAttr, owner->id);
  });
  return parts;
}

Member Member::For(const tf::NodeDef& call) {
  Member member{Owner::Of(call)};
  if (member.owner) {
    tf::TryGetNodeAttr(call, kPartNameAttr, &member.part);
  } else {
    tf::NameAttrList function;
    ThrowIfError(tf::NameAndAttrsFromFunctionCall(call, &function));
    member.owner = Owner::Make(function.name());
  }
  member.counts = &member.owner->record->CountsOf(member.part);
  return member;
}

}  // namespace txo
