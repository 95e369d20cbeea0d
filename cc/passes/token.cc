#include "cc/passes/token.h"

#include "cc/lowering/rules/rules.h"
#include "cc/lowering/token.h"
#include "cc/passes/counted_loops.h"
#include "cc/passes/host_calls.h"
#include "cc/runtime/device_token.h"

namespace txo {
namespace {

constexpr char kTokenArgument[] = "txo_token";

// Whether the node reaches the plugin when it is lowered, and so may use the token.
bool MayUseToken(const tf::NodeDef& node) {
  return FindLowering(node) || node.attr().contains(kGuardedAttr) || HasRules(node);
}

class TokenThreader {
 public:
  TokenThreader(Functions& flat, bool on_accelerator)
      : flat_(flat), on_accelerator_(on_accelerator) {
    if (on_accelerator) counting_ = CountingConditions(flat);
  }

  void ThreadEntry(tf::FunctionDef& entry) {
    auto nodes = TakeNodes(entry);
    AddArgument(entry, kTokenArgument, tf::DT_INT64);
    tf::NodeDef& begin = AddNode(entry, "txo_begin", "_TxoBegin", {kTokenArgument});
    AddNode(entry, "txo_handle", "_TxoToken");
    std::vector<std::string> users;
    for (tf::NodeDef& node : nodes) {
      const bool uses_token = MayUseToken(node);
      if (uses_token || IsControlFlow(node)) users.push_back("^" + node.name());
      // Stateless nodes are not in the chain of effects, but need the token to exist.
      if (uses_token) node.add_input("^txo_begin");
      Append(entry, std::move(node), "txo_handle:token:0", true);
    }
    const int64_t words_on_cpu = defers_checks_ ? DeviceToken::kLoopWords : 1;
    SetAttr(begin, "words", on_accelerator_ ? DeviceToken::kWords : words_on_cpu);
    if (defers_checks_) AddNode(entry, "txo_last_poll", "_TxoPoll", users);
    if (!on_accelerator_) return;
    AddNode(entry, "txo_end", "_TxoEnd", users);
    AddResult(entry, "txo_token_out", tf::DT_INT64, "txo_end:token:0");
  }

 private:
  void ThreadBody(tf::FunctionDef& function, bool entered_healthy) {
    AddArgument(function, kTokenArgument, tf::DT_RESOURCE);
    for (tf::NodeDef& node : TakeNodes(function))
      Append(function, std::move(node), kTokenArgument, entered_healthy);
  }

  void Append(tf::FunctionDef& function, tf::NodeDef original, const std::string& token,
              bool entered_healthy) {
    tf::NodeDef& node = *function.add_node_def() = std::move(original);
    if (entered_healthy && MayUseToken(node)) SetAttr(node, kEnteredHealthyAttr, true);
    if (!on_accelerator_ && loops_ > 0 && conditions_ == 0 && MayUseToken(node)) {
      SetAttr(node, kInLoopAttr, true);
      defers_checks_ = true;
    }
    if (!IsControlFlow(node)) return;
    if (IsLoop(node)) {
      ThreadLoop(function, node);
    } else {
      for (tf::FunctionDef* branch : BodiesOf(flat_, node)) ThreadBody(*branch, false);
    }
    PassResource(node, token);
  }

  void ThreadLoop(tf::FunctionDef& function, tf::NodeDef& loop) {
    const std::vector<tf::FunctionDef*> bodies = BodiesOf(flat_, loop);
    tf::FunctionDef &body = *bodies[0], &condition = *bodies[1];
    const bool condition_can_fail = NeedsToken(flat_, condition, on_accelerator_) ||
                                    AnyNodeIn(flat_, condition, [](const auto& node) {
                                      return node.attr().contains(kGuardedAttr);
                                    });
    // A failure ends a loop. But an accelerator runs one without the host only if XLA can count its
    // turns, so there a loop with a fixed number of them runs to its end.
    const bool counted = counting_.count(condition.signature().name()) && !condition_can_fail &&
                         !MayWait(flat_, loop);
    ++conditions_;
    ThreadBody(condition, false);
    --conditions_, ++loops_;
    ThreadBody(body, !counted);
    --loops_;
    if (!counted) {
      std::string& proceed = condition.mutable_ret()->begin()->second;
      AddNode(condition, "txo_proceed", "_TxoIfHealthy", {proceed});
      proceed = "txo_proceed:output:0";
    }
    // A condition cannot return the token, so the code after it asks the run for its state.
    if (condition_can_fail) {
      loop.set_op(std::string(absl::StripPrefix(loop.op(), "Stateless")));
      AddNode(body, "txo_poll", "_TxoPoll");
      AddNode(function, loop.name() + "/txo_poll", "_TxoPoll");
    }
    AddResult(body, "txo_token_out", tf::DT_RESOURCE, kTokenArgument);
  }

  Functions& flat_;
  const bool on_accelerator_;
  std::set<std::string> counting_;
  int loops_ = 0, conditions_ = 0;  // How many bodies of each kind are around the present node.
  bool defers_checks_ = false;
};

}  // namespace

bool NeedsToken(Functions& flat, const tf::FunctionDef& function, bool on_accelerator) {
  return AnyNodeIn(flat, function, [&](const tf::NodeDef& node) {
    if (RulesNeedToken(node)) return true;
    const Lowering* lowering = FindLowering(node);
    return lowering && lowering->role >= Role::kChecked &&
           !(on_accelerator && AcceleratorKeepsStock(node));
  });
}

bool MayWait(Functions& flat, const tf::NodeDef& node) {
  return AnyNodeIn(flat, node, [](const tf::NodeDef& inner) {
    const Lowering* lowering = FindLowering(inner);
    return OpTraits::Of(inner).Has("collective") ||
           (lowering && lowering->role == Role::kWaits && !IsHostCheck(inner));
  });
}

void ThreadToken(Functions& flat, bool on_accelerator) {
  TokenThreader(flat, on_accelerator).ThreadEntry(*flat.mutable_function(0));
}

}  // namespace txo
