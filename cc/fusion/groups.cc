#include "cc/fusion/groups.h"

#include "xla/service/graphcycles/graphcycles.h"

namespace txo::fusion {
namespace {

// A program's temporary values have to fit into the first-level cache.
constexpr size_t kMostMembers = 128;
// So many simple steps take less time than storing a value and loading it again.
constexpr size_t kMostRepeated = 8;
// From so many elements on, the speed of a loop matters more than the time to compile it.
constexpr int64_t kLongLoop = 1 << 19;

bool IsCostly(const Node& node) {
  if (node.kind != Node::Kind::kElementwise) return node.kind != Node::Kind::kPerRow;
  const std::optional<RowOp> step = StepOf(node.result);
  return step >= RowOp::kExp || node.result->opcode() == HloOpcode::kRsqrt;
}

bool IsLarge(const Source& source, const Group& group) {
  return 2 * ElementsOf(source.array) > group.space.elements;
}

// First each node takes in those before it that nothing else reads, and copies of cheap ones. The
// trees that result are then joined wherever one reads another, or two read the same array.
class Grouping {
 public:
  explicit Grouping(const Nodes& nodes)
      : nodes_(nodes), groups_(nodes.size()), homes_(nodes.size(), -1), readers_(nodes.size()) {
    FindReaders();
    for (int number = 0; number < nodes.size(); ++number) GrowTree(number);
    FindOutputs();
    JoinTrees();
    for (const Group& group : groups_) trees_.push_back(group.outputs.size());
    FindOutputs();
    LeaveOthersToXla();
    FindOutputs();
  }

  std::vector<Group> Take() {
    std::vector<Group> found;
    for (Group& group : groups_) {
      if (!group.outputs.empty()) found.push_back(std::move(group));
    }
    return found;
  }

 private:
  struct Input {
    const Source* source;
    int server;  // The node that could be in the group in its place, or -1.
  };

  std::vector<Input> InputsOf(const Group& group) const {
    std::vector<Input> inputs;
    for (int member : group.members) {
      for (const Source& source : nodes_[member].sources) {
        const int server = nodes_.ServerOf(nodes_[member], source);
        if (!group.members.count(server)) inputs.push_back({&source, server});
      }
    }
    return inputs;
  }

  // The group that computes an instruction for all that is outside it, or -1.
  int HomeOf(const HloInstruction* instruction) const {
    const int number = nodes_.NumberOf(instruction);
    return number < 0 ? -1 : homes_[number];
  }

  void FindReaders() {
    const auto& instructions = nodes_.instructions();
    for (auto next = instructions.rbegin(); next != instructions.rend(); ++next) {
      const HloInstruction* instruction = *next;
      if (instruction->IsRoot() || instruction->user_count() == 0) stored_.insert(instruction);
      const int number = nodes_.NumberOf(instruction);
      // XLA computes a value per row again if it needs it, from the stored reductions.
      if (number < 0 ? stored_.contains(instruction) : nodes_[number].kind == Node::Kind::kPerRow) {
        stored_.insert(instruction->operands().begin(), instruction->operands().end());
      } else if (number >= 0) {
        for (const Source& source : nodes_[number].sources) {
          const int server = nodes_.ServerOf(nodes_[number], source);
          server < 0 ? void(stored_.insert(source.array)) : void(readers_[server].insert(number));
        }
      }
    }
  }

  // Whether a group reads at most one array of its own size, and does little with it.
  bool IsCheap(const Group& group) const {
    std::vector<Source> large;
    for (const Input& input : InputsOf(group)) {
      if (IsLarge(*input.source, group) && !absl::c_linear_search(large, *input.source))
        large.push_back(*input.source);
    }
    size_t steps = 0;
    for (int member : group.members) {
      if (IsCostly(nodes_[member])) return false;
      steps += nodes_[member].kind == Node::Kind::kElementwise;
    }
    return large.size() <= 1 && steps <= kMostRepeated;
  }

  static std::optional<Space> SpaceFor(const Group& a, const Group& b) {
    if (a.members.size() + b.members.size() > kMostMembers) return std::nullopt;
    return a.space.JoinedWith(b.space);
  }

  void GrowTree(int number) {
    const Node& node = nodes_[number];
    Group& tree = groups_[number] = {{number}, {}, node.space};
    if (node.kind != Node::Kind::kPerRow) homes_[number] = number;
    for (const Source& source : node.sources) {
      const int server = nodes_.ServerOf(node, source);
      if (server < 0) continue;
      const Group& before = groups_[server];
      const bool may_go = nodes_[server].kind == Node::Kind::kElementwise &&
                          !stored_.contains(source.array) &&
                          (readers_[server].size() == 1 || IsCheap(before));
      const std::optional<Space> space = SpaceFor(tree, before);
      if (!space || !(may_go || nodes_[server].kind == Node::Kind::kPerRow)) continue;
      tree.space = *space;
      tree.members.insert(before.members.begin(), before.members.end());
    }
  }

  // Goes back from the computation's results and effects. A group without outputs is not needed.
  void FindOutputs() {
    for (Group& group : groups_) group.outputs.clear();
    std::vector<const HloInstruction*> waiting;
    for (const HloInstruction* instruction : nodes_.instructions()) {
      if (instruction->IsRoot() || instruction->user_count() == 0) waiting.push_back(instruction);
    }
    needed_.clear();
    while (!waiting.empty()) {
      const HloInstruction* instruction = waiting.back();
      waiting.pop_back();
      if (!needed_.insert(instruction).second) continue;
      const int home = HomeOf(instruction);
      if (home < 0) {
        absl::c_copy(instruction->operands(), std::back_inserter(waiting));
        continue;
      }
      Group& group = groups_[home];
      if (group.outputs.empty()) {
        for (const Input& input : InputsOf(group)) waiting.push_back(input.source->array);
      }
      group.outputs.insert(nodes_.NumberOf(instruction));
    }
  }

  // Vertices stand for groups, and for the instructions that are left to XLA.
  void MakeGraph() {
    absl::flat_hash_map<const HloInstruction*, int> vertex_of;
    vertices_.resize(nodes_.size());
    for (const HloInstruction* instruction : nodes_.instructions()) {
      if (!needed_.contains(instruction)) continue;
      const int home = HomeOf(instruction);
      std::vector<int> before;
      if (home < 0) {
        for (const HloInstruction* operand : instruction->operands())
          before.push_back(vertex_of.at(operand));
      }
      for (const Input& input : home < 0 ? std::vector<Input>() : InputsOf(groups_[home])) {
        before.push_back(vertex_of.at(input.source->array));
        if (input.server >= 0 || HomeOf(input.source->array) < 0) continue;
        // The array must be complete first, so a vertex in between keeps the two apart.
        const int between = graph_.NewNode();
        graph_.InsertEdge(std::exchange(before.back(), between), between);
      }
      const int vertex = vertex_of[instruction] = graph_.NewNode();
      for (int earlier : before) graph_.InsertEdge(earlier, vertex);
      if (home >= 0) vertices_[home] = vertex;
    }
  }

  void TryToJoin(int first, int second) {
    if (first < 0 || first == second) return;
    const std::optional<Space> space = SpaceFor(groups_[first], groups_[second]);
    const int from = vertices_[first], to = vertices_[second];
    const bool had_edge = graph_.HasEdge(from, to);
    if (!space || !graph_.InsertEdge(from, to)) return;
    const std::optional<int> vertex = graph_.ContractEdge(from, to);
    if (!vertex) return had_edge ? void() : graph_.RemoveEdge(from, to);
    Group& group = groups_[first];
    for (int output : groups_[second].outputs) homes_[output] = first;
    group.members.merge(groups_[second].members);
    group.outputs.merge(groups_[second].outputs);
    group.space = *space;
    groups_[second] = {};
    vertices_[first] = *vertex;
  }

  void JoinTrees() {
    std::vector<std::pair<int, std::vector<Input>>> trees;
    for (int number = 0; number < nodes_.size(); ++number) {
      if (groups_[number].outputs.empty()) {
        homes_[number] = -1;
      } else if (nodes_[number].kind != Node::Kind::kProduct) {
        trees.emplace_back(number, InputsOf(groups_[number]));
      }
    }
    MakeGraph();
    for (const auto& [root, inputs] : trees) {
      for (const Input& input : inputs) {
        if (input.server >= 0) TryToJoin(homes_[input.server], homes_[root]);
      }
    }
    absl::flat_hash_map<const HloInstruction*, int> last_readers;
    for (const auto& [root, inputs] : trees) {
      for (const Input& input : inputs) {
        if (!input.source->IsWhole()) continue;
        int& last = last_readers.try_emplace(input.source->array, root).first->second;
        TryToJoin(homes_[std::exchange(last, root)], homes_[root]);
      }
    }
  }

  // Whether XLA computes the instruction in a loop that could take in its neighbours too.
  bool IsInLoopOfXla(const HloInstruction* instruction) const {
    using Op = HloOpcode;
    return needed_.contains(instruction) && HomeOf(instruction) < 0 &&
           !xla::HloPredicateIsOp<Op::kCustomCall, Op::kParameter, Op::kConstant, Op::kTuple,
                                  Op::kGetTupleElement, Op::kDot, Op::kConvolution>(instruction);
  }

  bool FeedsLoopOfXla(const HloInstruction* array) const {
    return absl::c_any_of(array->users(), [&](const HloInstruction* user) {
      return IsReshape(user) ? FeedsLoopOfXla(user) : IsInLoopOfXla(user);
    });
  }

  bool StandsAlone(const Group& group) const {
    for (const Input& input : InputsOf(group)) {
      if (IsLarge(*input.source, group) && IsInLoopOfXla(input.source->array)) return false;
    }
    return absl::c_none_of(group.outputs,
                           [&](int output) { return FeedsLoopOfXla(nodes_[output].result); });
  }

  // A step takes three times as long as XLA's machine code, which only saved passes over memory
  // make up for. A long formula, such as that of lgamma, saves none.
  bool IsShort(int home) const {
    const Group& group = groups_[home];
    constexpr int kStepsPerPass = 8;
    int steps = 0, passes = 1 + trees_[home];
    for (int member : group.members) {
      const Node::Kind kind = nodes_[member].kind;
      steps += kind == Node::Kind::kElementwise;
      passes += kind != Node::Kind::kElementwise && kind != Node::Kind::kPerRow;
    }
    return steps <= kStepsPerPass * passes || group.space.elements < kLeastElements;
  }

  // XLA is about as fast at simple steps, and fuses them with what a row program cannot do.
  bool Pays(int home) const {
    const Group& group = groups_[home];
    const auto is_costly = [&](int member) { return IsCostly(nodes_[member]); };
    const auto suits_xla = [&](int member) {
      const bool is_lone_rsqrt =
          group.members.size() == 1 && nodes_[member].result->opcode() == HloOpcode::kRsqrt;
      return nodes_[member].kind == Node::Kind::kElementwise && !is_lone_rsqrt;
    };
    // In a long loop XLA's machine code wins, unless it would need a loop for each of several
    // results.
    if (group.space.elements >= kLongLoop && !nodes_.is_network() &&
        absl::c_all_of(group.members, suits_xla))
      return group.outputs.size() > 1 && IsShort(home) && StandsAlone(group);
    return IsShort(home) && (absl::c_any_of(group.members, is_costly) ||
                             (group.members.size() > 1 && StandsAlone(group)));
  }

  // XLA rounds differently, so a value that several groups compute is left to it in all or in none.
  void LeaveOthersToXla() {
    std::vector<bool> is_fused(nodes_.size()), is_kept(nodes_.size());
    for (int home = 0; home < nodes_.size(); ++home)
      is_fused[home] = !groups_[home].outputs.empty() && Pays(home);
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (int home = 0; home < nodes_.size(); ++home) {
        const Group& group = groups_[home];
        if (is_kept[home] || group.outputs.empty() ||
            absl::c_none_of(group.members, [&](int member) { return is_fused[member]; }))
          continue;
        is_kept[home] = has_grown = true;
        for (int member : group.members) is_fused[member] = true;
      }
    }
    for (int& home : homes_) {
      if (home >= 0 && !is_kept[home]) home = -1;
    }
  }

  const Nodes& nodes_;
  std::vector<Group> groups_;  // Each stands at the number of one of its nodes.
  std::vector<int> homes_, vertices_;
  std::vector<int> trees_;              // How many each group was joined from.
  std::vector<std::set<int>> readers_;  // The nodes that a node could serve.
  absl::flat_hash_set<const HloInstruction*> stored_, needed_;
  xla::GraphCycles graph_;
};

}  // namespace

std::vector<Group> FindGroups(const Nodes& nodes) { return Grouping(nodes).Take(); }

}  // namespace txo::fusion
