#include "jit/link.hpp"

#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Support/MemoryBuffer.h>

#include <mutex>

#include "base/fail.hpp"
#include "base/fork_guard.hpp"
#include "jit/generate.hpp"
#include "jit/runtime.hpp"

namespace fibril::jit {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
  if (error) {
    fail(ErrorKind::Os, "cannot load generated code: {}", llvm::toString(std::move(error)));
  }
}

template <class T>
T check(llvm::Expected<T> expected) {
  check(expected.takeError());
  return std::move(*expected);
}

/// Each function is a library of its own, so that it can be released alone.
class Linker {
 public:
  Linker()
      : session_(check(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer_(session_),
        runtime_(session_.createBareJITDylib("runtime")) {
    orc::SymbolMap symbols;
    for (const RuntimeFunction& function : runtime_functions()) {
      symbols[session_.intern(function.name)] = {orc::ExecutorAddr::fromPtr(function.address),
                                                 llvm::JITSymbolFlags::Exported};
    }
    check(runtime_.define(orc::absoluteSymbols(std::move(symbols))));
  }

  std::shared_ptr<const Code> link(std::string_view object) {
    const ForkGuard guard;
    const std::lock_guard lock(mutex_);
    orc::JITDylib& library = session_.createBareJITDylib(std::to_string(libraries_++));
    const std::shared_ptr<void> memory(&library,
                                       [this](orc::JITDylib* unused) { release(*unused); });
    library.addToLinkOrder(runtime_);
    check(layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
    const orc::ExecutorSymbolDef entry = check(session_.lookup({&library}, kEntryName));
    return std::make_shared<const Code>(entry.getAddress().toPtr<void*>(), memory);
  }

 private:
  void release(orc::JITDylib& library) {
    const ForkGuard guard;
    const std::lock_guard lock(mutex_);
    llvm::consumeError(session_.removeJITDylib(library));
  }

  std::recursive_mutex mutex_;
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  orc::JITDylib& runtime_;
  std::int64_t libraries_ = 0;
};

}  // namespace

std::shared_ptr<const Code> link(std::string_view object) {
  static auto* linker = new Linker();  // never destroyed, since code may outlive any static
  return linker->link(object);
}

}  // namespace fibril::jit
