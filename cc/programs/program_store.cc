#include "cc/programs/program_store.h"

#include <malloc.h>

#include "cc/programs/disk_cache.h"

namespace txo {
namespace {

// Each object file of a program takes up to three of the 65,530 mappings that Linux allows.
constexpr int64_t kMostObjects = 16'000;
// So that there are at most 4,000 programs.
constexpr int64_t kLeastWeight = 4;
// Compiling takes about 1 MB for each.
constexpr int64_t kObjectsWorthTrimming = 8;

struct AllPrograms {
  static AllPrograms& Get() {
    static auto* all = new AllPrograms;
    return *all;
  }

  std::mutex mutex;
  std::map<std::string, std::weak_ptr<StoredProgram>, std::less<>> by_key;
  std::set<StoredProgram*> in_memory;
  int64_t weight = 0;
  std::atomic<uint64_t> uses = 0;
};

}  // namespace

std::shared_ptr<StoredProgram> StoredProgram::For(const CpuCompiler& compiler, Digest key) {
  compiler.AddSettings(key.AddProcess());
  AllPrograms& all = AllPrograms::Get();
  std::lock_guard lock(all.mutex);
  std::weak_ptr<StoredProgram>& known = all.by_key[std::string(key.bytes())];
  std::shared_ptr<StoredProgram> stored = known.lock();
  if (!stored) known = stored = std::shared_ptr<StoredProgram>(new StoredProgram(key));
  return stored;
}

StoredProgram::~StoredProgram() {
  AllPrograms& all = AllPrograms::Get();
  std::lock_guard lock(all.mutex);
  // Another thread may already have made a new place for the key.
  const auto known = all.by_key.find(key_.bytes());
  if (known != all.by_key.end() && known->second.expired()) all.by_key.erase(known);
  if (all.in_memory.erase(this)) all.weight -= weight_;
}

std::shared_ptr<const CpuProgram> StoredProgram::Use() {
  last_use_.store(++AllPrograms::Get().uses, std::memory_order_relaxed);
  return std::atomic_load(&program_);
}

std::shared_ptr<const CpuProgram> StoredProgram::Get(const CpuCompiler& compiler,
                                                     bool& was_compiled) {
  std::lock_guard lock(getting_);
  std::shared_ptr<const CpuProgram> program = Use();
  if (program) return program;
  const DiskCache disk;
  if (auto entry = compiler.dumps() ? std::nullopt : disk.Read(key_))
    Attempt([&] { program = Keep(compiler.Load(std::move(*entry))); });
  if (program) return program;
  was_compiled = true;
  CpuCompiler::Binary binary = compiler.Compile();
  if (!binary.is_unique && disk.HasRoomFor(binary.hlo_bytes))
    Attempt([&] { disk.Write(key_, compiler.Serialize(binary)); });
  const bool is_large = binary.objects >= kObjectsWorthTrimming;
  program = Keep(std::move(binary));
  // malloc would keep what the compiler has freed, and a run's workspace cannot use it.
  if (is_large) malloc_trim(0);
  return program;
}

std::shared_ptr<const CpuProgram> StoredProgram::Keep(CpuCompiler::Binary binary) {
  auto program = std::make_shared<const CpuProgram>(binary.lowered, binary.shared,
                                                    std::move(binary.executable));

  AllPrograms& all = AllPrograms::Get();
  std::lock_guard lock(all.mutex);
  weight_ = std::max(binary.objects, kLeastWeight);
  while (!all.in_memory.empty() && all.weight + weight_ > kMostObjects) {
    StoredProgram* oldest = *absl::c_min_element(
        all.in_memory, [](auto* a, auto* b) { return a->last_use_ < b->last_use_; });
    all.in_memory.erase(oldest);
    all.weight -= oldest->weight_;
    std::atomic_store(&oldest->program_, {});
  }
  all.in_memory.insert(this);
  all.weight += weight_;
  std::atomic_store(&program_, program);
  return program;
}

}  // namespace txo
