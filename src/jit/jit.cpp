#include "jit/jit.hpp"

#include <atomic>

#include "base/lru_cache.hpp"
#include "jit/disk_cache.hpp"
#include "jit/generate.hpp"
#include "jit/link.hpp"

namespace fibril::jit {
namespace {

/// Functions kept in memory after their kernels are gone: a few pages each.
constexpr std::size_t kRememberedFunctions = 512;

std::atomic<std::int64_t> loaded{0};
std::atomic<std::int64_t> generated{0};

/// Never destroyed: at exit, other threads may still be running its code.
LruCache<const Code>& memory_cache() {
  static auto* cache = new LruCache<const Code>(kRememberedFunctions);
  return *cache;
}

}  // namespace

std::shared_ptr<const Code> compile(const ir::Function& function) {
  const std::string key = cache_key(ir::print(function), processor_description());
  return memory_cache().get(key, [&] {
    std::optional<std::string> object = read_cached(key);
    ++(object ? loaded : generated);
    if (!object) {
      object = generate(function, Output::Object);
      write_cached(key, *object);
    }
    return link(*object);
  });
}

Counts counts() {
  return {loaded, generated};
}

void forget_compiled_code() {
  memory_cache().clear();
}

std::string llvm_text(const ir::Function& function) {
  return generate(function, Output::Llvm);
}

std::string assembly_text(const ir::Function& function) {
  return generate(function, Output::Assembly);
}

}  // namespace fibril::jit
