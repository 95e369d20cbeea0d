#include "cc/launch/program_plan.h"

#include "absl/cleanup/cleanup.h"
#include "cc/launch/compiled.h"
#include "cc/launch/driver.h"
#include "cc/launch/message.h"
#include "cc/launch/router.h"
#include "cc/passes/uncompiled.h"

namespace txo {
namespace {

class ProgramPlan : public Plan {
 public:
  ProgramPlan(tf::OpKernelContext* context, const Member& member, ProgramSource source)
      : member_(member),
        source_(std::move(source)),
        runtime_(*context->function_library()),
        adapts_(member.owner->patience > 0 && !IsAccelerator(*context->device())),
        needs_xla_(!adapts_ || member.owner->is_strict) {
    Program program = MakeProgram(source_.flat.functions, {IsAccelerator(*context->device())});
    may_wait_ = program.may_wait;
    if (source_.stock_call && !program.changed) {
      const bool may_skip_writes = program.has_control_flow && !KeepsStock("AssignVariableOp");
      stock_.emplace(runtime_, source_.stock_call, Executable::Options{may_skip_writes});
      // The traced function may want constants for nodes that nothing uses, as the `tf.range` of a
      // `for` loop does.
      if (!stock_->constants().empty() && !KeepsStock("all")) stock_.reset();
    }
    if (!stock_) exact_ = Load(std::move(program));

    router_.emplace(
        Variation(context, stock_ ? stock_->constants() : exact_->constants(), MayPad(context),
                  /*may_open_values=*/adapts_),
        RouterOptions(),
        [this](const std::vector<Shape>& shapes, const std::vector<Shape>& doubled) {
          return EstimateCosts(WithTracedShapes(), shapes, doubled);
        });
  }

  bool may_wait() const override { return may_wait_; }

  std::optional<Refusal> Run(tf::OpKernelContext* context, const Caller& caller) override {
    return RunByRoute(context, caller, /*may_start_again=*/true);
  }

 private:
  std::optional<Refusal> RunByRoute(tf::OpKernelContext* context, const Caller& caller,
                                    bool may_start_again) {
    const CallRoute route = router_->Choose(context);
    if (const auto misses = router_->TakeMisses()) Tell(*misses);
    switch (route.kind) {
      case CallRoute::Kind::kExact:
        return route.is_trial ? RunTrial(context, caller) : RunExact(context, caller);
      case CallRoute::Kind::kGeneral:
        return RunGeneral(context, caller, route);
      case CallRoute::Kind::kUncompiled:
        if (RunUncompiled(context, caller, may_start_again ? route.most_micros_in_loops : INFINITY))
          return std::nullopt;
        return RunByRoute(context, caller, false);
      case CallRoute::Kind::kSplit:
        break;
    }
    if (!router_->WhatVaried().shapes.empty()) member_.owner->has_varying_shapes = true;
    return router_->split();
  }

  Router::Options RouterOptions() const {
    const Owner& owner = *member_.owner;
    // A plan after a refusal takes the place of a program that was due.
    const bool is_due = !owner.is_retrace || !source_.refusals.empty();
    const bool may_move = adapts_ && !owner.is_strict;
    const bool has_moved_values = absl::c_any_of(source_.refusals, [](const Refusal& refusal) {
      return refusal.kind == Refusal::Kind::kVaryingValues;
    });
    return {needs_xla_ ? 0 : owner.patience, is_due && !owner.has_varying_shapes,
            owner.has_varying_shapes, may_move,
            may_move && source_.may_move_values && !has_moved_values};
  }

  // Sizes that depend on data are padded in any case.
  std::vector<bool> MayPad(tf::OpKernelContext* context) const {
    std::vector<bool> may_pad(context->num_inputs(), adapts_);
    const auto& attrs = source_.flat.functions.function(0).attr();
    if (!attrs.contains(kVaryingAttr)) return may_pad;
    for (int i : attrs.at(kVaryingAttr).list().i()) may_pad.at(i) = true;
    return may_pad;
  }

  Functions WithTracedShapes() const {
    Functions functions = source_.flat.functions;
    tf::FunctionDef& entry = *functions.mutable_function(0);
    *entry.mutable_arg_attr() = source_.traced.arg_attr();
    for (int i = 0; i < entry.signature().input_arg_size(); ++i) {
      *entry.mutable_signature()->mutable_input_arg(i)->mutable_handle_data() =
          source_.traced.signature().input_arg(i).handle_data();
    }
    return functions;
  }

  std::shared_ptr<Compiled> Load(Program program) const {
    for (const HostCallSite& site : program.sites) {
      if (!site.function.empty()) member_.ShareWith(program.functions, site.function, runtime_);
    }
    return std::make_shared<Compiled>(runtime_, std::move(program), source_.flat.traces,
                                      member_.owner->kernels);
  }

  std::shared_ptr<Compiled> LoadWithToken(const Openings& openings) const {
    return Load(MakeProgram(source_.flat.functions, {IsAccelerator(*runtime_.device()), true,
                                                     openings.axes, openings.values}));
  }

  std::optional<Refusal> RunTrial(tf::OpKernelContext* context, const Caller& caller) {
    std::optional<Refusal> refusal;
    // A call that throws has been compiled too.
    const absl::Cleanup note = [&] { router_->NoteTrial(!refusal); };
    refusal = RunExact(context, caller);
    return std::optional(refusal);
  }

  std::optional<Refusal> RunExact(tf::OpKernelContext* context, const Caller& caller) {
    if (stock_) {
      return Recorded(context, nullptr,
                      [&](Compilation* report) { return stock_->CompileAndRun(context, report); });
    }
    Operands inputs(context);
    const auto run = [&](Compiled& compiled) {
      return Recorded(context, nullptr, [&](Compilation* report) {
        return compiled.Run(context, inputs, caller, report);
      });
    };
    // Only lowering shows whether a size needs a check at run time, and so a token.
    if (!needs_token_) {
      auto refusal = run(*exact_);
      if (!refusal || refusal->kind != Refusal::Kind::kNeedsToken) return refusal;
      std::lock_guard lock(mutex_);
      if (!exact_with_token_) exact_with_token_ = LoadWithToken({});
      needs_token_ = true;
    }
    return run(*exact_with_token_);
  }

  std::optional<Refusal> RunGeneral(tf::OpKernelContext* context, const Caller& caller,
                                    const CallRoute& route) {
    std::optional<Refusal> refusal = Refusal();
    if (const std::shared_ptr<Compiled> general = GeneralFor(route.openings)) {
      Operands inputs(context);
      PadToBucket(route.openings->axes, route.bounds, inputs);
      CallNote::Current().padded = !route.bounds.empty();
      refusal = Recorded(context, &route, [&](Compilation* report) {
        return general->Run(context, inputs, caller, report);
      });
      if (!refusal) return refusal;
      CallNote::Current().padded = false;
      if (refusal->kind == Refusal::Kind::kUnusableVariable) return refusal;
    }
    // If the call fails in another way too, then it was at fault, and not what is open.
    auto again = RunUncompiled(context, caller) ? std::nullopt : RunExact(context, caller);
    if (!again) router_->NoteRefused(route, *refusal);
    return again;
  }

  // Null if XLA would still make a constant of a value that should be open.
  std::shared_ptr<Compiled> GeneralFor(const std::shared_ptr<const Openings>& openings) {
    std::lock_guard lock(mutex_);
    if (general_openings_ == openings) return general_;
    general_ = LoadWithToken(*openings);
    general_openings_ = openings;
    const std::vector<int>& constants = general_->constants();
    if (absl::c_find_first_of(constants, openings->values) != constants.end()) general_ = nullptr;
    return general_;
  }

  // Returns false, with no effect, if only XLA can run the function, or if its loops take too long.
  bool RunUncompiled(tf::OpKernelContext* context, const Caller& caller,
                     double most_micros_in_loops = INFINITY) {
    Plan* const plan = Uncompiled();
    if (!plan) return router_->Hurry(), false;
    LoopMeter loops(most_micros_in_loops);
    const auto error = Attempt([&] { plan->Run(context, caller); });
    if (loops.micros() > 0) router_->NoteLoops(loops.micros());
    if (loops.gave_up()) return false;
    // A CPU kernel may lack a case that MakeUncompiled does not know of.
    if (error && StatusOf(error).code() == absl::StatusCode::kUnimplemented) {
      needs_xla_ = true;
      router_->Hurry();
      if (is_repeatable_) return false;
    }
    CallNote::Current().uncompiled = true;
    if (error) throw *error;
    return true;
  }

  Plan* Uncompiled() {
    if (needs_xla_) return nullptr;
    std::lock_guard lock(mutex_);
    if (uncompiled_) return uncompiled_.get();
    Functions planned = WithTracedShapes();
    is_repeatable_ = !AnyNodeIn(planned, planned.function(0), CannotBeRepeated);
    std::optional<Functions> functions = MakeUncompiled(std::move(planned));
    if (!functions) return needs_xla_ = true, nullptr;
    member_.ShareWith(*functions, functions->function(0).signature().name(), runtime_);
    uncompiled_ = MakeDriverPlan(runtime_, {std::move(*functions), source_.flat.traces});
    return uncompiled_.get();
  }

  // Calls `run`, which may compile, and puts that into the record. `general` is null for an exact
  // program.
  template <typename Run>
  std::optional<Refusal> Recorded(tf::OpKernelContext* context, const CallRoute* general,
                                  const Run& run) {
    Compilation report;
    std::optional<Refusal> refusal;
    const absl::Cleanup record = [&] {
      if (report.kind == Compilation::Kind::kNothingNew) return;
      CallNote::Current().compiled = true;
      CallNote::Current().seconds_compiling += report.seconds;
      member_.owner->record->AddCompilation(
          member_.part, report, general ? CauseOf(context, *general) : CauseOfExact(context),
          refusal ? refusal->Summary() : "");
    };
    refusal = run(&report);
    return std::optional(refusal);
  }

  std::string NameOf(int argument) const {
    if (!member_.part.empty()) return Concat("input ", argument);
    return source_.traced.signature().input_arg(argument).name();
  }

  std::string CauseOfExact(tf::OpKernelContext* context) {
    const Router::Varied varied = router_->WhatVaried();
    std::vector<std::string> news;
    for (int i : varied.shapes)
      news.push_back(Concat(NameOf(i), " of shape ", ShapeText(ShapeOf(context->input(i)))));
    for (int i : varied.values) news.push_back("a new value of " + NameOf(i));
    if (!news.empty()) return absl::StrJoin(news, ", ");
    if (!source_.refusals.empty()) return "a new plan, after a refusal";
    if (member_.owner->is_retrace) return "a new trace that kept being called";
    return router_->has_worked() ? "a new signature" : "the first call";
  }

  std::string CauseOf(tf::OpKernelContext* context, const CallRoute& general) const {
    std::map<int, std::vector<std::string>> shapes;
    for (const auto& [argument, axis, shared] : general.openings->axes) {
      std::vector<std::string>& sizes = shapes[argument];
      for (int i = sizes.size(); i < context->input(argument).dims(); ++i)
        sizes.push_back(Concat(context->input(argument).dim_size(i)));
      sizes[axis] = Concat("<=", general.bounds[shared]);
    }
    std::vector<std::string> open;
    for (const auto& [argument, sizes] : shapes)
      open.push_back(Concat(NameOf(argument), " padded to [", absl::StrJoin(sizes, ", "), "]"));
    for (int i : general.openings->values) open.push_back("any value of " + NameOf(i));
    return absl::StrJoin(open, ", ");
  }

  void Tell(const Router::Misses& misses) {
    MissReport report{member_.owner->function, misses.signatures, misses.ran_uncompiled,
                      !member_.part.empty()};
    const Router::Varied varied = router_->WhatVaried();
    for (int i : varied.shapes) report.shapes.push_back(NameOf(i));
    for (int i : varied.values) report.values.push_back(NameOf(i));
    report.Send();
  }

  const Member member_;
  const ProgramSource source_;
  tf::FunctionLibraryRuntime& runtime_;
  const bool adapts_;  // Otherwise, as in stock XLA, each signature gets its own program.
  std::atomic<bool> needs_xla_;
  bool may_wait_;
  std::optional<Router> router_;

  // One of these two runs exact signatures, until a program needs a token.
  std::optional<Executable> stock_;
  std::shared_ptr<Compiled> exact_;
  std::atomic<bool> needs_token_ = false;

  std::mutex mutex_;  // For making those below.
  std::shared_ptr<Compiled> exact_with_token_, general_;
  std::shared_ptr<const Openings> general_openings_;
  std::unique_ptr<Plan> uncompiled_;
  bool is_repeatable_ = false;
};

}  // namespace

std::unique_ptr<Plan> MakeProgramPlan(tf::OpKernelContext* context, const Member& member,
                                      ProgramSource source) {
  return std::make_unique<ProgramPlan>(context, member, std::move(source));
}

}  // namespace txo
